// A request's way through the host.
#include "place/host.hpp"

#include <algorithm>

#include "request/errors.hpp"

namespace sluice::detail {
namespace {

Verdict prepare_mirror(FlowState& flow, Subscriber* subscriber, bool yields_to_writer) {
  Datum& datum = *flow.datum;
  if (flow.behind_flush && datum.await_flushes(subscriber) == Verdict::wait) return Verdict::wait;
  flow.behind_flush = false;
  if (reads(flow.mode) && !flow.supplied) {
    if (const Verdict verdict = datum.await_mirror(subscriber, yields_to_writer); verdict != Verdict::go) {
      return verdict;
    }
    flow.supplied = true;
  }
  if (writes(flow.mode) && !flow.locked_mirror) {
    if (datum.lock_mirror(subscriber) == Verdict::wait) return Verdict::wait;
    flow.locked_mirror = true;
  }
  return Verdict::go;
}

bool takes_host_room(const Request& request) noexcept {
  return request.kind != Request::Kind::flush &&
         std::ranges::any_of(request.flows,
                             [](const FlowState& flow) { return room_on_host(*flow.datum) > 0; });
}

}  // namespace

Host::Host(Commons& commons)
    : Site(commons, Place{}, Driver()),
      disk_(commons, inbox(), recorder_),
      mirrors_(commons, disk_, agenda_),
      lobby_(commons.lifeline()),
      for_transfers_(commons.lifeline()),
      holders_(&commons.lifeline()),
      unused_(&commons.lifeline()) {
  commons.herald().add_host(inbox());
}

// Here a request's `room_bytes` are its data's own, as the budget counts them.
void Host::reserve(Request& request, bool /*has_sightings*/) {
  request.room_bytes = 0;
  if (!takes_host_room(request)) {
    request.stage.admit();
    return supply(request);
  }
  // A push-out may need room for another datum before it ends, so that is waited for with no room held.
  for (const FlowState& flow : request.flows) {
    if (flow.behind_flush && !proceed(request, *flow.datum, flow.datum->await_flushes(&request))) return;
  }
  Reservation& reservation = request.parking.reservation;
  reservation.needs.clear();
  for (const FlowState& flow : request.flows) {
    reservation.needs.push_back({flow.datum, room_on_host(*flow.datum)});
    if (!flow.datum->shape().owns_mirror()) continue;
    request.room_bytes = std::min(request.room_bytes + flow.datum->shape().size_bytes(), SIZE_MAX / 2);
    if (request.room_bytes <= mirrors_.budget_bytes()) continue;
    const Status refused = mirrors_.shortage(Mirrors::Room::blocked, *flow.datum, request.room_bytes);
    return abort(request, on_behalf_of(request.name, refused.error()));
  }
  if (!lobby_.first() && mirrors_.make_room(reservation) == Mirrors::Room::made) return admit(request);
  request.stage.park();
  lobby_.add(request);
  agenda_.note(Agenda::Item::waiters_due);
}

void Host::admit(Request& request) {
  if (request.kind == Request::Kind::acquire) {
    holders_.insert(&request);
  } else {
    ++passing_holders_;
  }
  request.stage.admit();
  supply(request);
}

// Every flow is looked at, so that their write-backs run together, but only the first that is not ready is
// waited for.
void Host::supply(Request& request) {
  if (request.kind == Request::Kind::flush) return flush(request);
  // A prefetch must not keep its room for as long as the caller keeps a grant.
  const bool yields_to_writer = !request.is_task() && request.room_bytes > 0;
  for (FlowState& flow : request.flows) {
    const Verdict verdict =
        prepare_mirror(flow, request.awaited_datum ? nullptr : &request, yields_to_writer);
    if (verdict == Verdict::conflict) return abort(request, skipped_for_writer(request.name, *flow.datum));
    if (verdict == Verdict::wait && request.awaited_datum) continue;
    if (!proceed(request, *flow.datum, verdict) && verdict != Verdict::wait) return;
  }
  if (request.awaited_datum) return;
  if (request.is_task()) return grant(request);
  release_mirrors(request);
  roll_.finish(request);
}

// A temporary has no home to bring its value to, but its retire still says what became of that value.
void Host::flush(Request& request) {
  Datum& datum = *request.flows.front().datum;
  Verdict verdict = Verdict::go;
  if (datum.shape().is_in_file()) {
    verdict = datum.await_file(request);
    if (verdict == Verdict::wait) static_cast<void>(disk_.store(datum));  // Its home is its room.
  } else if (request.follows_readers && datum.shape().home() == Home::none) {
    verdict = datum.await_landing(&request);
  } else {
    verdict = datum.await_host(&request);
  }
  if (proceed(request, datum, verdict)) roll_.finish(request);
}

void Host::grant(Request& request) {
  for (FlowState& flow : request.flows) {
    flow.address = flow.datum->mirror();
    if (writes(flow.mode)) flow.datum->begin_write(nullptr);
  }
  recorder_.grant(request.span, request.granted.prerequisites);
  request.stage.grant();
  request.handoff.send_grant();
}

void Host::take_back(Request& request) {
  enter();
  close_host_accesses(request);
  for (std::size_t index = 0; request.room_bytes > 0 && index < request.flows.size(); ++index) {
    Copy* mirror = request.parking.reservation.needs[index].copy;
    if (request.flows[index].resizes && mirror) mirrors_.trim(*mirror);
  }
  has_orphans_ |= request.room_bytes > 0 && request.handoff.is_orphaned();
  release_mirrors(request);
  recorder_.end(request.span);
  request.stage.run();
  finish_task(request);
  leave();
}

void Host::release_mirrors(Request& request) {
  if (request.room_bytes == 0) return;
  if (holders_.erase(&request) == 0) --passing_holders_;
  request.as_named.reset();
  ++releases_;
  for (const Need& need : request.parking.reservation.needs) {
    if (need.room_bytes > 0) mirrors_.release(*need.copy);
  }
  agenda_.note(Agenda::Item::room_changed);
}

// A mirror is unlocked before it is released, since from then on it may be taken back.
void Host::unwind(Request& request) {
  if (request.stage.is_parked()) {
    lobby_.remove(request);
    return agenda_.note(Agenda::Item::room_changed);
  }
  if (!request.stage.is_supplying()) return;
  for (FlowState& flow : request.flows) {
    if (std::exchange(flow.locked_mirror, false)) flow.datum->unlock_mirror();
  }
  release_mirrors(request);
}

// Commands

void Host::command(Request& request) {
  request.kind == Request::Kind::retire ? retire(request) : trim(request);
}

// A retire drops the value once nobody has the datum, and then waits for transfers to leave its home.
void Host::retire(Request& request) {
  Datum& datum = *request.flows.front().datum;
  if (request.duty != Request::Duty::retire) {
    const Verdict verdict = datum.await_rest(&request, request.duty == Request::Duty::vacate);
    if (proceed(request, datum, verdict)) roll_.finish(request);
    return;
  }
  Claim* const claim = request.claims.empty() ? nullptr : request.claims.front();
  if (request.stage.is_opening()) {
    if (claim && !serve(request, *claim)) return;
    if (!proceed(request, datum, datum.complete_retire(request))) return;
    request.stage.make_irrevocable();
    if (claim) commons().families().make_irrevocable(*claim);
    if (datum.has_reduction()) commons().reducer().forget(datum);
  }
  if (claim && !serve(request, *claim)) return;
  if (proceed(request, datum, datum.await_free_home(&request))) roll_.finish(request);
}

SLUICE_RARE void Host::trim(Request& request) {
  if (trim_) {
    return roll_.fail(request, failure(Code::busy, [] {
                        return Error(Code::busy, "the host's memory is being given back already");
                      }));
  }
  request.stage.make_irrevocable();
  trim_ = &request;
  mirrors_.begin_trim(unused_);
  commons().defer_chore([this] {
    for (const std::span<std::byte> span : unused_) commons().host_memory().give_back(span);
    inbox().post({Mail::Kind::pool_swapped});
  });
}

void Host::end_trim() {
  unused_.clear();
  mirrors_.end_trim();
  roll_.finish(*std::exchange(trim_, nullptr));
}

// The holder of a grant that outlives the context may still have its addresses, so that memory stays for as
// long as the grant can.
bool Host::try_close() {
  Tracts::Spans unused(&commons().lifeline());
  {
    const Visit visit(*this);
    if (disk_.is_busy() || lobby_.size() > 0 || !roll_.requests().empty()) return false;
    mirrors_.close(unused);
    disk_.close();
  }
  if (has_orphans_) return true;
  for (const std::span<std::byte> tract : unused) commons().host_memory().give_back(tract);
  return true;
}

}  // namespace sluice::detail
