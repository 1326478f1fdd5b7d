// A request's way through a device.
//
//   step     what it does                                       what the request holds afterwards
//   open     enters each datum's gate (in Site::submit)         accesses
//   reserve  finds room for all its data or for none            anchors
//   supply   fetches values, and gathers prerequisites          operations to wait for
//   grant    moves versions, and calls back                     the grant
//   run      closes the accesses, and watches the event         anchors
//   publish  lands what it wrote, unanchors, and pushes out     nothing
//
// Each begins with a test for having nothing to do. Waiting is out of line, and comes back in at the same
// step. A request's Stage says which of them it waits in.
#include <algorithm>

#include "place/device.hpp"
#include "request/claiming.hpp"
#include "request/errors.hpp"

namespace sluice::detail {
namespace {

SLUICE_RARE void find_copies(Request& request, DeviceId device) {
  for (FlowState& flow : request.flows) flow.take(flow.datum->find(device));
}

}  // namespace

// Reserve

// Nothing needs reserving if nobody waits and every copy is there, or the one that is missing can take the
// place of the best victim. Tenants' shares are the waiters' business.
SLUICE_HOT_ENTRY void Device::reserve(Request& request, bool has_sightings) {
  if (!has_sightings) find_copies(request, id());
  if (health_.is_lost() || !waiters_.empty() || !resizer_.is_ready() || cache_.tenancy.is_shared()) {
    return wait_for_room(request);
  }
  FlowState* missing = nullptr;
  std::size_t room_bytes = 0;
  for (FlowState& flow : request.flows) {
    if (flow.copy) [[likely]] {
      room_bytes += flow.copy->size_bytes;
    } else if (std::exchange(missing, &flow)) {
      return wait_for_room(request);
    }
  }
  request.room_bytes = room_bytes;
  if (missing ? !replace_victim(request, *missing) : lookahead_.is_spent(request.tenant, room_bytes)) {
    return wait_for_room(request);
  }
  admit(request);
}

SLUICE_HOT_ENTRY bool Device::replace_victim(Request& request, FlowState& missing) {
  const std::size_t room_bytes = room_on(id(), *missing.datum);
  request.room_bytes += room_bytes;
  if (!request.is_task() || lookahead_.is_spent(request.tenant, request.room_bytes)) return false;
  Copy* victim = cache_.reserver.equal_victim(room_bytes, cache_.policy.now(request.position));
  if (!victim || std::ranges::find(request.flows, victim, &FlowState::copy) != request.flows.end()) {
    return false;
  }
  cache_.reserver.replace(*victim, *missing.datum);
  missing.copy = victim;
  request.has_evicted = true;
  headroom_.note_evicting(request);
  return true;
}

SLUICE_RARE void Device::wait_for_room(Request& request) {
  if (health_.is_lost()) return abort_for_loss(request);
  Reservation& reservation = request.parking.reservation;
  reservation.tenant = request.tenant;
  reservation.needs.clear();
  request.room_bytes = 0;
  for (const FlowState& flow : request.flows) {
    const std::size_t room_bytes = room_on(id(), *flow.datum);
    reservation.needs.push_back({flow.datum, room_bytes, flow.copy, flow.supplied});
    request.room_bytes = std::min(request.room_bytes + room_bytes, SIZE_MAX / 2);
  }
  if (const Status refused = resizer_.refusal_of(request); !refused) {
    if (!start_over(request)) abort(request, refused);
    return;
  }
  if (request.room_bytes == 0) return admit_waiter(request);
  waiters_.add(request);
}

SLUICE_HOT_ENTRY void Device::admit_waiter(Request& request) {
  const Reservation& reservation = request.parking.reservation;
  FlowState* flow = request.flows.data();
  for (const Need& need : reservation.needs) {
    flow->copy = need.copy ? need.copy : &cache_.residency.create(*need.datum, 0);
    flow->supplied = need.is_current;
    ++flow;
  }
  if (request.kind == Request::Kind::acquire && cache_.tenancy.is_shared()) cache_.tenancy.hold(reservation);
  admit(request);
}

void Device::admit(Request& request) {
  request.stage.admit();
  const bool is_task = request.is_task();
  const bool is_held = request.kind == Request::Kind::acquire;
  const std::uint64_t clock = cache_.policy.note_admission(is_task, request.position);
  std::uint64_t hits = 0;
  bool needs_supply = !is_task;
  for (const FlowState& flow : request.flows) {
    Copy& copy = *flow.copy;
    if (flow.behind_flush || !copy.uses.empty()) needs_supply = true;
    if (reads(flow.mode)) {
      if (flow.supplied) {
        ++hits;
      } else {
        needs_supply = true;
      }
    }
    cache_.residency.anchor(copy);
    if (is_held) cache_.residency.hold(copy);
    cache_.policy.note_use(copy, clock, flow);
  }
  if (cache_.guesser.is_awake()) [[unlikely]] {
    guess_next_uses(request);
  }
  if (commons().host_is_bounded()) [[unlikely]] {
    pass_on_next_uses(request);
  }
  if (is_task) counters_.hits += hits;
  if (is_held && request.room_bytes > 0) ++held_grants_;
  if (request.kind == Request::Kind::submit) lookahead_.add_task(request.tenant);
  if (needs_supply) return supply(request);
  request.granted.prerequisites.clear();
  grant(request);
}

SLUICE_HOT_ENTRY void Device::guess_next_uses(const Request& request) {
  if (!request.is_task() || request.is_planned) return;
  const Moment now = cache_.policy.now();
  cache_.guesser.guess(request.flows, now.clock, now.position - 1, cache_.residency.racks());
}

// The host ranks its mirrors by them.
SLUICE_RARE void Device::pass_on_next_uses(const Request& request) {
  commons().next_position().store(cache_.policy.now().position, std::memory_order_relaxed);
  for (const FlowState& flow : request.flows) {
    if (!flow.datum->shape().owns_mirror()) continue;
    flow.datum->note_next_use(flow.hinted ? std::optional(flow.next_use) : std::nullopt);
  }
}

// Supply

SLUICE_HOT_ENTRY void Device::supply(Request& request) {
  if (health_.is_lost()) return abort_for_loss(request);
  // A write-back in an open batch has no event yet.
  if (traffic_.downloads.open_batch() &&
      std::ranges::any_of(request.flows, [](const FlowState& flow) { return flow.copy->writing_back; })) {
    traffic_.downloads.issue();
  }
  const Result<Operation*> fetching = fetcher_.fetch_values(request);
  if (!fetching) return retreat(request, fetching.status());
  if (request.awaited_datum) return;
  if (fetching.value()) return wait_for(*fetching.value(), request);
  for (const FlowState& flow : request.flows) {
    if (flow.behind_flush && !proceed(request, *flow.datum, flow.datum->await_flushes(&request))) return;
  }
  if (Operation* unchainable = Streams::gather_prerequisites(request)) return wait_for(*unchainable, request);
  if (request.is_task()) return grant(request);
  unwind(request);
  roll_.finish(request);
}

// A small upload may be left for the next poll, so that others can share its call. But a program can come to
// rely on being granted during its call, until it has shown otherwise: by giving positions, or by having had
// a task parked.
void Device::wait_for(Operation& operation, Request& request) {
  operation.dependents.push_back(request);
  if (&operation != traffic_.uploads.open_batch()) return;
  const bool expects_delay = request.has_evicted && (request.position || waiters_.has_parked_a_task());
  if (request.blocks_caller || (request.is_task() && !expects_delay)) traffic_.hurry();
}

// Grant

void Device::grant(Request& request) {
  if (recorder_.is_on()) [[unlikely]] {
    recorder_.grant(request.span, request.granted.prerequisites);
    agenda_.note(Agenda::Item::look_around);  // For a sample of the levels.
  }
  streams_.prepare(request);
  std::byte* const pool = pool_.base();
  for (FlowState& flow : request.flows) {
    Copy& copy = *flow.copy;
    flow.address = copy.address(pool);
    if (!writes(flow.mode)) continue;
    flow.written = flow.datum->begin_write(&copy);
    copy.standing = Standing::owner;
    copy.failures = 0;
  }
  ++counters_.tasks;
  request.stage.grant();
  request.handoff.send_grant();
}

// Run

// Recording with the token held keeps a stream's operations in the order of their events.
SLUICE_HOT_ENTRY void Device::take_back(Request& request) {
  enter();
  if (request.granted.ending == Ending::on_stream) {
    note_event(request, driver().record(request.granted.stream));
    recorder_.release(request.span, request.granted.stream);
  }
  run(request);
  leave();
}

void Device::run(Request& request) {
  const Granted& granted = request.granted;
  const bool has_landed = close_device_accesses(request);
  request.stage.run();
  if (request.kind == Request::Kind::acquire) {
    lookahead_.add_task(request.tenant);
    unhold(request);
  }
  agenda_.note(Agenda::Item::room_changed);
  const std::uint64_t behind_upload = streams_.let_go_of_prerequisites(request);
  health_.note_if_lost(request.outcome);
  if (granted.event == Event::none || health_.is_lost()) {
    if (granted.event != Event::none) driver().recycle(granted.event);
    recorder_.end(request.span);
    return publish(request, has_landed, health_.status());
  }

  Operation& operation = in_flight_.open(Operation::Kind::task);
  operation.task = &request;
  operation.span = request.span;
  operation.behind_upload = behind_upload;
  // An event for the whole device need not be one that a stream can wait for.
  operation.chainable = granted.ending == Ending::on_stream || granted.ending == Ending::now;
  if (request.kind == Request::Kind::submit && granted.ending == Ending::on_stream) {
    operation.own_stream = granted.stream_index;
  }
  for (const FlowState& flow : request.flows) operation.add_use(*flow.copy, flow.written, writes(flow.mode));
  in_flight_.queue_task(operation, granted.stream, granted.event);
}

void Device::unhold(Request& request) {
  if (request.room_bytes > 0) --held_grants_;
  if (request.as_named) commons().ties().note_released(request);
  for (const FlowState& flow : request.flows) cache_.residency.unhold(*flow.copy);
  if (cache_.tenancy.is_shared()) cache_.tenancy.unhold(request.parking.reservation);
}

// Publish

void Device::publish(Request& request, bool has_landed, const Status& outcome) {
  if (!outcome) [[unlikely]] {
    request.outcome = on_behalf_of(request.name, outcome.error());
  }
  if (request.has_epilogue) [[unlikely]] {
    trim_outputs(request);
  }
  const bool lands_now = !has_landed && outcome.ok();
  for (const FlowState& flow : request.flows) {
    if (writes(flow.mode) && lands_now) flow.datum->end_write(*flow.copy, flow.written);
    cache_.residency.unanchor(*flow.copy);
  }
  lookahead_.remove_task(request.tenant);
  finish_task(request);
}

// A later writer may have shrunk a datum further, and still be at work in the rest.
SLUICE_RARE void Device::trim_outputs(const Request& request) {
  for (const FlowState& flow : request.flows) {
    if (flow.resizes) cache_.residency.trim(*flow.copy, footprint(flow.size_bytes()));
  }
}

// Ending early

SLUICE_RARE void Device::unwind(Request& request) {
  if (request.stage.is_parked()) {
    if (request.is_command()) return resizer_.remove(request);
    return waiters_.remove(request);
  }
  if (!request.stage.is_supplying()) return;
  request.Dependent::unlink();
  if (request.kind == Request::Kind::submit) lookahead_.remove_task(request.tenant);
  if (request.kind == Request::Kind::acquire) unhold(request);
  for (const FlowState& flow : request.flows) {
    // A fetch can outlast its request, and whoever comes to wait for it is owed attempts of its own.
    if (flow.copy->standing != Standing::owner) flow.copy->failures = 0;
    cache_.residency.unanchor(*flow.copy);
  }
  agenda_.note(Agenda::Item::room_changed);
}

SLUICE_RARE void Device::abort_for_loss(Request& request) {
  abort(request, on_behalf_of(request.name, health_.status().error()));
}

}  // namespace sluice::detail
