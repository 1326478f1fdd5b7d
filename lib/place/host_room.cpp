// What reaches the host from outside its stages: mail, those who wait for room, and questions.
#include <fmt/format.h>

#include "place/host.hpp"
#include "request/errors.hpp"

namespace sluice::detail {

// Mail

void Host::handle(Mail mail) {
  switch (mail.kind) {
    case Mail::Kind::review:
      review(*static_cast<Datum*>(mail.subject));
      break;
    case Mail::Kind::mirror_wanted:
      lobby_.add(*static_cast<Datum*>(mail.subject));
      return agenda_.note(Agenda::Item::waiters_due);
    case Mail::Kind::disk_copied:
      conclude(static_cast<DiskCopy&>(*static_cast<DiskQueue::Job*>(mail.subject)));
      break;
    case Mail::Kind::pool_swapped:
      end_trim();
      break;
    case Mail::Kind::ties_changed:
      break;
    default:
      Site::handle(mail);
      if (lobby_.first()) agenda_.note(Agenda::Item::waiters_due);  // Its verdict may have waited for this.
      return;
  }
  agenda_.note(Agenda::Item::room_changed);
}

void Host::review(Datum& datum) {
  const HostReview review = datum.review_for_host(mirrors_.is_bounded());
  disk_.review(review);
  mirrors_.review(review);
  datum.end_review();
}

void Host::conclude(DiskCopy& copy) {
  if (const Status stored = disk_.conclude(copy); !stored) mirrors_.note_failure(*copy.datum, stored);
}

// With no thread to turn to, this one comes back after running the callbacks that it has collected.
void Host::call_for_relief() {
  commons().defer_chore([this] { read_mail(); });
}

// Waiters

// Mirrors are spilled when their room is wanted, and not as soon as their last use has passed.
void Host::settle() {
  do {
    agenda_.take(Agenda::Item::look_around);
    agenda_.take(Agenda::Item::copy_worth_cleaning);
    if (agenda_.take(Agenda::Item::room_changed)) lobby_.recall();
    while (lobby_.first() && serve_first()) {
    }
    agenda_.take(Agenda::Item::waiters_due);
  } while (!agenda_.empty());
}

Reservation& Host::needs_of(const Lobby::Waiter& waiter) {
  if (waiter.request) return waiter.request->parking.reservation;
  for_transfers_.needs.assign({{waiter.datum, room_on_host(*waiter.datum)}});
  return for_transfers_;
}

bool Host::serve_first() {
  using Room = Mirrors::Room;
  Lobby::Waiter& waiter = *lobby_.first();
  Datum* const asking = waiter.datum;
  if (!asking || asking->still_asks_for_mirror()) {
    Reservation& reservation = needs_of(waiter);
    const Room room = mirrors_.make_room(reservation);
    if (room == Room::blocked) return serve_blocked(waiter);
    if (room == Room::delayed) {
      lobby_.count_park();
      return false;
    }
    if (room == Room::refused) {
      refuse_first(room);
      return true;
    }
    if (asking) mirrors_.release(*reservation.needs.front().copy);
  }
  Request* const admitted = lobby_.take_first().request;
  agenda_.note(Agenda::Item::room_changed);
  admitted ? admit(*admitted) : asking->end_review();
  return true;
}

// A transfer never waits for the caller's grants if the disk can take the mirror's place. Nobody fails while
// a letter that may bring room is unread.
SLUICE_RARE bool Host::serve_blocked(Lobby::Waiter& waiter) {
  const bool could_fit = waiter.size_bytes <= mirrors_.budget_bytes();
  if (could_fit && std::exchange(waiter.retried_after, releases_) != releases_ && mirrors_.retry_stuck()) {
    return true;
  }
  Status disk_failure;
  if (waiter.datum && disk_.serves(*waiter.datum)) {
    disk_failure = disk_.provide(*waiter.datum).status();
    if (disk_failure.ok()) {
      Datum& datum = *lobby_.take_first().datum;
      datum.bypass_mirror();
      datum.end_review();
      return true;
    }
  }
  if (!inbox().empty() || (could_fit && (passing_holders_ > 0 || disk_.is_busy()))) {
    lobby_.count_park();
    return false;
  }
  // A grant that has been named may be kept until this very waiter is served.
  const Relief relief = could_fit ? relief_in_sight() : Relief::none;
  if (relief == Relief::a_grant || (relief == Relief::only_named_grants && !waiter.may_be_in_deadlock())) {
    if (waiter.datum) waiter.datum->note_mirror_blocked();
    lobby_.put_aside(mirrors_.unheld_bytes(needs_of(waiter)));
  } else if (relief == Relief::only_named_grants && waiter.request) {
    Request& request = *lobby_.take_first().request;
    agenda_.note(Agenda::Item::room_changed);
    roll_.fail(request, waiting_error(Code::back_off, request.name, request.room_bytes,
                                      "must release the grants that it named, and try again, because named "
                                      "grants keep it waiting"));
  } else {
    refuse_first(Mirrors::Room::blocked, disk_failure);
  }
  return true;
}

// With none, the values that are held have nowhere else to go, so no tier can hold all the live ones.
Host::Relief Host::relief_in_sight() {
  const auto could_leave = [&](const FlowState& flow) {
    const bool stays_on_device = !writes(flow.mode) && flow.datum->is_on_a_device();
    return room_on_host(*flow.datum) > 0 &&
           (flow.discard_after || stays_on_device || disk_.has_room_for(*flow.datum));
  };
  Relief relief = Relief::none;
  for (const Request* holder : holders_) {
    if (std::ranges::none_of(holder->flows, could_leave)) continue;
    if (!commons().ties().is_named(*holder)) return Relief::a_grant;
    relief = Relief::only_named_grants;
  }
  return relief;
}

SLUICE_RARE void Host::refuse_first(Mirrors::Room room, const Status& disk_failure) {
  const Lobby::Waiter waiter = lobby_.take_first();
  agenda_.note(Agenda::Item::room_changed);
  if (waiter.request) {
    const auto& needs = waiter.request->parking.reservation.needs;
    const Need& missing =
        *std::ranges::find_if(needs, [](const Need& need) { return need.room_bytes > 0 && !need.copy; });
    const Status refused = mirrors_.shortage(room, *missing.datum, waiter.size_bytes);
    return roll_.fail(*waiter.request, on_behalf_of(waiter.request->name, refused.error()));
  }
  Datum& datum = *waiter.datum;
  const Status refused = mirrors_.shortage(room, datum, waiter.size_bytes, disk_failure);
  if (const DeviceId owner = datum.refuse_mirror(); owner < most_devices) {
    auto* refusal = std::pmr::polymorphic_allocator<>(&commons().lifeline())
                        .new_object<MirrorRefusal>(MirrorRefusal{datum, datum.version(), refused});
    return commons().herald().inbox_of(owner).post({Mail::Kind::mirror_refused, refusal});
  }
  datum.give_up_write_back(refused);
  datum.end_review();
}

// Questions

HostUsage Host::usage() {
  const DiskTraffic& traffic = commons().host_memory().disk_traffic();
  HostUsage usage{.pinned_bytes = commons().host_memory().slab_bytes(),
                  .spilled_bytes = disk_.spilled_bytes(),
                  .parked_requests = lobby_.size() + awaiting_preludes(),
                  .parks = lobby_.parks(),
                  .disk_read_bytes = traffic.read_bytes,
                  .disk_written_bytes = traffic.written_bytes,
                  .failed_disk_copies = traffic.failures};
  mirrors_.describe(usage);
  return usage;
}

bool Host::has_work_in_flight() noexcept {
  return disk_.is_busy() || trim_ || lobby_.first() || (lobby_.size() > 0 && passing_holders_ > 0);
}

std::optional<Error> Host::stall_report() {
  const Lobby::Waiter* blocked = lobby_.any_aside();
  if (!blocked) return std::nullopt;
  const std::string task =
      blocked->request ? blocked->request->name : "a copy of " + describe(*blocked->datum);
  return waiting_error(Code::stalled, task, blocked->size_bytes, "is stalled").error();
}

Status Host::timeout_error(const Request& request) {
  if (!request.stage.is_parked()) return Site::timeout_error(request);
  return waiting_error(Code::timed_out, request.name, request.room_bytes, "timed out waiting for room");
}

Status Host::waiting_error(Code code, std::string_view task, std::size_t needed_bytes,
                           std::string_view predicate) {
  return failure(code, [&] {
    const std::size_t budget_bytes = mirrors_.budget_bytes();
    Shortage shortage{needed_bytes, budget_bytes, budget_bytes - usage().mirror_bytes,
                      mirrors_.largest_hole_bytes()};
    shortage.holders = roll_.holders();
    return shortage_error(code, task, fmt::format("{} on the host, within mirror_budget_bytes", predicate),
                          std::move(shortage));
  });
}

void Host::audit(std::vector<std::string>& faults) {
  mirrors_.audit(faults);
  disk_.audit(faults);
}

}  // namespace sluice::detail
