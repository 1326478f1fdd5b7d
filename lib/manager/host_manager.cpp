#include "manager/host_manager.hpp"

#include "manager/core.hpp"
#include "manager/errors.hpp"

namespace sluice::detail {

void HostManager::begin(Request& request) {
  request.stage = request.kind == Request::Kind::retire ? Request::Stage::running : Request::Stage::supplying;
  supply(request);
}

// Every flow is looked at, so that their write-backs run together, but only the first that is not ready is
// waited for.
void HostManager::supply(Request& request) {
  if (request.kind == Request::Kind::retire) {
    Datum& datum = *request.flows.front().datum;
    if (proceed(request, datum, datum.await_free_home(&request))) finish(request);
    return;
  }
  for (FlowState& flow : request.flows) {
    const Verdict verdict = prepare(flow, request.awaited_datum ? nullptr : &request);
    if (verdict == Verdict::wait && request.awaited_datum) continue;
    if (!proceed(request, *flow.datum, verdict) && verdict != Verdict::wait) return;
  }
  if (request.awaited_datum) return;
  if (request.is_task()) {
    grant_mirrors(request);
  } else {
    finish(request);
  }
}

Verdict HostManager::prepare(FlowState& flow, Waiter* waiter) {
  Datum& datum = *flow.datum;
  if (flow.behind_flush && datum.await_flushes(waiter) == Verdict::wait) return Verdict::wait;
  flow.behind_flush = false;
  if (reads(flow.mode) && !flow.supplied) {
    Notices notices;
    const Verdict verdict = datum.await_mirror(waiter, notices);
    core().publish(datum, notices);
    if (verdict != Verdict::go) return verdict;
    flow.supplied = true;
  }
  if (writes(flow.mode) && !flow.locked_mirror) {
    if (datum.lock_mirror(waiter) == Verdict::wait) return Verdict::wait;
    flow.locked_mirror = true;
  }
  return Verdict::go;
}

void HostManager::grant_mirrors(Request& request) {
  for (FlowState& flow : request.flows) {
    if (Status mirror = core().provide_mirror(*flow.datum); !mirror) {
      return abort(request, on_behalf_of(request.name, mirror.error()));
    }
    flow.address = flow.datum->mirror();
  }
  for (const FlowState& flow : request.flows) {
    if (!writes(flow.mode)) continue;
    Notices notices;
    flow.datum->begin_write(nullptr, notices);
    core().publish(*flow.datum, notices);
  }
  if (journal()) journal()->grant(request.span, {});
  grant(request);
}

void HostManager::released(Request& request) {
  request.close_granted_accesses();
  if (journal()) journal()->end(request.span);
  request.stage = Request::Stage::running;
  if (request.has_commands && request.outcome.ok()) {
    push_out(request);
  } else {
    finish(request);
  }
}

}  // namespace sluice::detail
