// What reaches a device from outside its stages: mail, its agenda, polls, questions, and its end.
#include "place/device.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "support/crowding.hpp"

namespace sluice::detail {

using Item = Agenda::Item;

Device::Device(Commons& commons, DeviceId id, std::unique_ptr<Backend> backend, const DeviceOptions& options)
    : Site(commons, Place::device(id), *backend),
      owned_backend_(std::move(backend)),
      info_(owned_backend_->info()),
      name_(fmt::format("device {} ({})", id, info_.name)),
      stager_(*owned_backend_, commons.host_memory(), options.staging_bytes,
              commons.options().progress == Progress::thread ? options.staging_threads : 1,
              commons.lifeline()),
      pool_(*owned_backend_, name_, options),
      cache_(id, commons.options().tenants, options.eviction, counters_, agenda_, commons.lifeline()),
      lookahead_(cache_, options.lookahead) {}

// Mail

void Device::handle(Mail mail) {
  const auto operation = [&]() -> Operation& { return *static_cast<Operation*>(mail.subject); };
  agenda_.note(Item::look_around);
  switch (mail.kind) {
    case Mail::Kind::review:
      return review(*static_cast<Datum*>(mail.subject));
    case Mail::Kind::mirror_refused:
      return note_refusal(*static_cast<MirrorRefusal*>(mail.subject));
    case Mail::Kind::lend:
      return fetcher_.lend(operation());
    case Mail::Kind::lent:
      return fetcher_.borrow(operation());
    case Mail::Kind::loan_returned:
      return in_flight_.end(operation(), {});
    case Mail::Kind::staged:
      return staging_.end(operation());
    case Mail::Kind::pool_swapped:
      return resizer_.end_swap();
    case Mail::Kind::ties_changed:
      return agenda_.note(Item::ties_due);
    default:
      return Site::handle(mail);
  }
}

void Device::review(Datum& datum) {
  Review review = datum.review(id());
  auto* copy = static_cast<Copy*>(review.replica);
  if (review.is_offered) review.standing = datum.answer_offer(copy, copy != nullptr && means_to_keep(*copy));
  if (review.mirror_offer != Offer::none) {
    review.standing = answer_mirror_offer(datum, copy, review.mirror_offer);
  }
  if (copy) {
    if (copy->standing != review.standing) copy->failures = 0;
    copy->standing = review.standing;
    if (review.retired) copy->is_home = false;
    if (review.standing == Standing::owner && review.mirror_wanted) write_back_.add(*copy);
    // An ownership that was handed over may have come straight back, and its room still be wanted.
    if (review.standing == Standing::owner) agenda_.note(Item::room_changed);
    cache_.residency.shelve(*copy);
  }
  datum.end_review();
}

// A dead copy that became dirty would be cleaned at once, and take the mirror of the next such copy for that.
SLUICE_RARE Standing Device::answer_mirror_offer(Datum& datum, Copy* copy, Offer offer) {
  const bool accepts = copy && (offer == Offer::pressing ? can_keep(*copy) : means_to_keep(*copy));
  if (accepts && !means_to_keep(*copy)) cache_.residency.racks().set_hint(*copy, never - 1);
  return datum.answer_mirror_offer(copy, accepts);
}

SLUICE_RARE void Device::note_refusal(MirrorRefusal& refusal) {
  write_back_.note_refusal(refusal);
  std::pmr::polymorphic_allocator<>(&commons().lifeline()).delete_object(&refusal);
}

bool Device::can_keep(const Copy& copy) const noexcept {
  return !copy.earmarked && resizer_.spares(copy) && !health_.is_lost();
}

bool Device::means_to_keep(const Copy& copy) const noexcept {
  return can_keep(copy) && (!copy.is_hinted || hint_of(copy).next_use != never);
}

void Device::command(Request& resize) {
  if (health_.is_lost()) return abort_for_loss(resize);
  resizer_.add(resize);
  agenda_.note(Item::ties_due);
}

// The agenda

// Each round either ends something or starts something that ends later, so the loop is finite. What ended
// before a loss is concluded first, since a write-back may have saved a value.
SLUICE_HOT_ENTRY void Device::settle() {
  do {
    agenda_.take(Item::look_around);
    if (agenda_.take(Item::operation_moved)) conclude_operations();
    if (agenda_.take(Item::device_lost)) abandon_everything();
    if (agenda_.take(Item::copy_worth_cleaning)) write_back_.clean_dead_copies();
    if (agenda_.take(Item::room_changed)) waiters_.note_room_changed();
    if (agenda_.take(Item::waiters_due) && resizer_.is_ready()) serve_waiters();
    if (!resizer_.is_ready()) resizer_.advance();
    if (agenda_.take(Item::copies_evicted)) headroom_.clear_ahead();
    if (agenda_.take(Item::batch_open)) traffic_.issue_due();
    if (agenda_.take(Item::ties_due) && waiters_.has_ties()) judge_ties();
  } while (!agenda_.empty());

  waiters_.count_newcomers();
  agenda_.heed_room(!waiters_.empty() || !resizer_.is_ready() || recorder_.is_on());
  if (recorder_.is_on()) [[unlikely]] {
    const Residency& residency = cache_.residency;
    recorder_.sample({residency.bytes(Shelf::clean), residency.bytes(Shelf::owned),
                      residency.bytes(Shelf::writing_back), residency.bytes(Shelf::in_use)});
  }
  note_need_for_polling();
}

SLUICE_HOT_ENTRY void Device::conclude_operations() {
  while (Operation* operation = in_flight_.take_ended()) {
    switch (operation->kind) {
      case Operation::Kind::task:
        operation->uses.clear();
        publish(static_cast<Request&>(*operation->task), false, operation->outcome);
        break;
      case Operation::Kind::loan:
        fetcher_.conclude_loan(*operation);
        break;
      case Operation::Kind::write_back:
        write_back_.conclude(*operation);
        break;
      default:
        fetcher_.conclude(*operation);
    }
    in_flight_.close(*operation);
    agenda_.note(Item::room_changed);
  }
  while (Dependent* dependent = in_flight_.take_unblocked()) supply(static_cast<Request&>(*dependent));
}

SLUICE_HOT_ENTRY void Device::serve_waiters() {
  Waiters::Pass pass = waiters_.begin_pass();
  while (Request* request = waiters_.next_admitted(pass)) {
    admit_waiter(*request);
    // If its uploads have ended at once, it is granted before those behind it.
    if (agenda_.take(Item::operation_moved)) conclude_operations();
  }
}

// A verdict is only given once everything else has settled.
SLUICE_RARE void Device::judge_ties() {
  if (!agenda_.empty()) return agenda_.note(Item::ties_due);
  Request* loser =
      waiters_.judge_ties(*this, {.capacity_bytes = cache_.arena.capacity_bytes(),
                                  .held_grants = held_grants_,
                                  .is_quiet = !has_work_in_flight() && cache_.ledger.in_force().empty(),
                                  .is_draining = resizer_.waits_for_a_grant()});
  if (!loser) return;
  waiters_.fail(*loser,
                shortages_.waiting_error(Code::back_off, *loser,
                                         "must release the grants that it named, and try again, because "
                                         "they are part of a deadlock"));
}

// Grants that are held keep their anchors, and learn of the loss when they end.
SLUICE_RARE void Device::abandon_everything() {
  ++commons().device_epoch();
  traffic_.issue_due();  // So that the open batches fail with the rest.
  cache_.ledger.cancel_all();
  cache_.residency.for_each([&](Copy& copy) {
    copy.datum->forfeit(copy);
    copy.standing = Standing::stale;
    copy.is_home = false;
    cache_.residency.shelve(copy);
  });
  roll_.for_each([&](Request& request) {
    if (request.stage.can_withdraw()) abort_for_loss(request);
  });
  in_flight_.fail_all();
}

// Polling

void Device::note_need_for_polling() {
  const bool is_busy = in_flight_.has_events() || traffic_.poll_is_imminent() || !staging_.empty();
  if (is_busy == needs_polling_.load()) return;
  needs_polling_ = is_busy;
  if (is_busy) call_for_relief();
}

SLUICE_RARE void Device::call_for_relief() {
  work_signal_.notify();
  commons().announce_work();
}

bool Device::poll(const Patience* own_thread) {
  const Scope scope;
  bool moved = !staging_.empty() && staging_.pump();
  moved |= has_mail();
  if (!enter_to_poll()) {
    give_way();
    return true;  // Nothing was looked at, so this is no reason to wait for the device.
  }
  driver().group_calls([&] { moved |= look_at_work(); });
  if (own_thread && (moved || own_thread->is_eager())) {
    traffic_.expect_poll();
    note_need_for_polling();
  }
  leave_after_poll();
  return moved;
}

bool Device::look_at_work() {
  traffic_.hurry();
  bool moved = traffic_.uploads.issue();
  moved |= in_flight_.poll();
  settle();
  return moved;
}

// Questions

Counters Device::counters() {
  waiters_.count_starvation();
  return counters_;
}

Usage Device::usage() {
  Usage usage = shortages_.usage();
  usage.parked_requests = waiters_.size();
  usage.next_position = cache_.policy.now().position;
  return usage;
}

bool Device::has_work_in_flight() const noexcept {
  return !in_flight_.empty() || lookahead_.has_tasks() || resizer_.is_swapping();
}

// A waiter says more than the resize that it may be behind.
// A reservation that is in force waits for nothing but devices.
std::optional<Error> Device::stall_report() {
  if (!cache_.ledger.in_force().empty()) return std::nullopt;
  const auto oldest =
      std::ranges::find_if(roll_.requests(), [](const Request& each) { return each.stage.is_parked(); });
  if (oldest == roll_.requests().end()) return std::nullopt;
  return shortages_
      .waiting_error(Code::stalled, waiters_.empty() ? *oldest : *waiters_.all().front(), "is stalled")
      .error();
}

Status Device::timeout_error(const Request& request) {
  if (!request.stage.is_parked()) return Site::timeout_error(request);
  return shortages_.waiting_error(Code::timed_out, request, "timed out waiting for room");
}

void Device::audit(std::vector<std::string>& faults) {
  cache_.audit(name_, faults);
  const std::size_t busy_bytes =
      cache_.residency.bytes(Shelf::in_use) + cache_.residency.bytes(Shelf::writing_back);
  if (busy_bytes > 0 && roll_.requests().empty() && in_flight_.empty()) {
    faults.push_back(name_ + ": memory is in use by nothing");
  }
}

// Closing

bool Device::try_close() {
  const Visit visit(*this);
  if (!in_flight_.empty() || resizer_.is_swapping() || !roll_.requests().empty()) return false;
  cache_.residency.for_each([&](Copy& copy) { cache_.residency.drop(copy); });
  return true;
}

void Device::free_memory() {
  stager_.free_buffer();
  const Visit visit(*this);
  pool_.free();
}

}  // namespace sluice::detail
