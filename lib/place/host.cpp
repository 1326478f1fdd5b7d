#include "place/host.hpp"

#include "request/errors.hpp"

namespace sluice::detail {
namespace {

Verdict prepare_mirror(FlowState& flow, Subscriber* subscriber) {
  Datum& datum = *flow.datum;
  if (flow.behind_flush && datum.await_flushes(subscriber) == Verdict::wait) return Verdict::wait;
  flow.behind_flush = false;
  if (reads(flow.mode) && !flow.supplied) {
    if (const Verdict verdict = datum.await_mirror(subscriber); verdict != Verdict::go) return verdict;
    flow.supplied = true;
  }
  if (writes(flow.mode) && !flow.locked_mirror) {
    if (datum.lock_mirror(subscriber) == Verdict::wait) return Verdict::wait;
    flow.locked_mirror = true;
  }
  return Verdict::go;
}

// A temporary has no home to bring its value to, but its retire still says what became of that value.
bool is_last_flush_of_temporary(const Request& request) noexcept {
  return request.kind == Request::Kind::flush && request.follows_readers &&
         request.flows.front().datum->shape().home() == Home::none;
}

}  // namespace

void Host::reserve(Request& request, bool /*has_sightings*/) {
  request.stage.admit();
  supply(request);
}

// Every flow is looked at, so that their write-backs run together, but only the first that is not ready is
// waited for.
void Host::supply(Request& request) {
  if (is_last_flush_of_temporary(request)) {
    Datum& datum = *request.flows.front().datum;
    if (proceed(request, datum, datum.await_landing(&request))) roll_.finish(request);
    return;
  }
  for (FlowState& flow : request.flows) {
    const Verdict verdict = prepare_mirror(flow, request.awaited_datum ? nullptr : &request);
    if (verdict == Verdict::wait && request.awaited_datum) continue;
    if (!proceed(request, *flow.datum, verdict) && verdict != Verdict::wait) return;
  }
  if (request.awaited_datum) return;
  if (request.is_task()) {
    grant(request);
  } else {
    roll_.finish(request);
  }
}

void Host::grant(Request& request) {
  for (FlowState& flow : request.flows) {
    if (Status mirror = commons().mirrors().provide(*flow.datum); !mirror) {
      return abort(request, on_behalf_of(request.name, mirror.error()));
    }
    flow.address = flow.datum->mirror();
  }
  for (const FlowState& flow : request.flows) {
    if (writes(flow.mode)) flow.datum->begin_write(nullptr);
  }
  recorder_.grant(request.span, request.granted.prerequisites);
  request.stage.grant();
  request.handoff.send_grant();
}

void Host::take_back(Request& request) {
  enter();
  close_host_accesses(request);
  recorder_.end(request.span);
  request.stage.run();
  finish_task(request);
  leave();
}

// A retire drops the value once nobody has the datum, and then waits for transfers to leave its home.
void Host::command(Request& retire) {
  Datum& datum = *retire.flows.front().datum;
  if (retire.stage.is_opening()) {
    if (!proceed(retire, datum, datum.complete_retire(retire))) return;
    retire.stage.make_irrevocable();
  }
  if (proceed(retire, datum, datum.await_free_home(&retire))) roll_.finish(retire);
}

// With no thread to turn to, this one comes back after running the callbacks that it has collected.
void Host::call_for_relief() {
  commons().defer_chore([this] { read_mail(); });
}

}  // namespace sluice::detail
