// The steps of a request's life that are the same in every place.
#include "manager/manager.hpp"

#include <vector>

#include "manager/core.hpp"
#include "manager/errors.hpp"

namespace sluice::detail {

namespace {

using Kind = Request::Kind;
using Stage = Request::Stage;

}  // namespace

Manager::Manager(Core& core, Place place) : core_(core), place_(place), journal_(core.journal()) {}

void Manager::enrol(Request& request) {
  request.live_serial = request.serial;
  live_.push_back(request);
}

void Manager::start(Request& request) {
  enrol(request);
  if (!request.is_task()) return take_turn(request);
  if (journal_) journal_task(request);
  begin(request);
}

SLUICE_RARE void Manager::journal_task(Request& request) {
  std::vector<Journal::Use> uses;
  for (const FlowState& flow : request.flows) uses.push_back({flow.datum, flow.mode});
  request.span = journal_->add_task(place_, request.name, uses);
}

SLUICE_RARE void Manager::take_turn(Request& request) {
  for (const FlowState& flow : request.flows) {
    Datum& datum = *flow.datum;
    Notices notices;
    Verdict verdict = Verdict::go;
    if (request.kind == Kind::prefetch) verdict = datum.await_no_writer(request);
    if (request.kind == Kind::flush) {
      verdict = request.follows_readers ? datum.await_no_access(request)
                                        : datum.await_turn(request.flush_turn, request);
    }
    if (request.kind == Kind::retire) verdict = datum.release(request, notices);
    core_.publish(datum, notices);
    if (!proceed(request, datum, verdict)) return;
  }
  begin(request);
}

bool Manager::proceed(Request& request, Datum& datum, Verdict verdict) {
  if (verdict == Verdict::go) return true;
  if (verdict == Verdict::wait) {
    request.awaited_datum = &datum;
  } else if (verdict == Verdict::conflict) {
    abort(request,
          flow_error(Code::skipped, request.name, datum, "was not prefetched, because a writer has it"));
  } else {
    abort(request, refusal(request.name, datum, verdict));
  }
  return false;
}

void Manager::resume(Request& request) {
  request.awaited_datum = nullptr;
  const Status mirror_failure = std::exchange(request.mirror_failure, {});
  if (request.outcome.ok() && !mirror_failure) {
    request.outcome = on_behalf_of(request.name, mirror_failure.error());
  }
  if (!request.outcome) return abort(request, request.outcome);
  switch (request.stage) {
    case Stage::turn:
      return take_turn(request);
    case Stage::pushing:
      return push_out(request);
    default:
      return supply(request);
  }
}

// A retire that has dropped the value cannot go back, and neither can a resize that has freed the pool.
void Manager::withdraw(Request& request, Mail mail) {
  if (request.live_serial != mail.serial || request.stage >= Stage::granted) return;
  abort(request, mail.kind == Mail::Kind::expire
                     ? timeout_error(request)
                     : task_error(Code::cancelled, request.name, "was cancelled"));
}

Error Manager::timeout_error(const Request& request) {
  if (!request.awaited_datum) return task_error(Code::timed_out, request.name, "timed out");
  return flow_error(Code::timed_out, request.name, *request.awaited_datum, "was not ready in time");
}

void Manager::abort(Request& request, Status failure) {
  unsettle();
  if (request.outcome.ok()) request.outcome = std::move(failure);
  if (request.awaited_datum) {
    if (!request.awaited_datum->withdraw(request)) return;  // Its wake-up is in the post, and will end it.
    request.awaited_datum = nullptr;
  }
  if (request.stage < Stage::granted) {
    unwind(request);
    const Code code = request.outcome.code();
    request.close_ungranted_accesses(code == Code::poisoned || code == Code::data_lost);
  }
  finish(request);
}

void Manager::grant(Request& request) {
  request.stage = Stage::granted;
  request.parties.store(3, std::memory_order_relaxed);  // The manager was the only party until now.
  Scope::defer(request.grant_delivery);
}

SLUICE_RARE void Manager::push_out(Request& request) {
  request.stage = Stage::pushing;
  Datum* awaited = nullptr;
  for (FlowState& flow : request.flows) {
    if (!flow.flushing) continue;
    Notices notices;
    const Verdict verdict = flow.datum->await_mirror(awaited ? nullptr : &request, notices);
    if (verdict == Verdict::wait) {
      if (!awaited) awaited = request.awaited_datum = flow.datum;
    } else {
      if (verdict != Verdict::go && request.outcome.ok()) {
        request.outcome = refusal(request.name, *flow.datum, verdict);
      }
      flow.flushing = false;
      flow.datum->end_flush({}, notices);
    }
    core_.publish(*flow.datum, notices);
  }
  if (!awaited) finish(request);
}

void Manager::finish(Request& request) {
  live_.erase(Requests::s_iterator_to(request));
  request.live_serial = 0;
  if (request.has_commands || !request.is_task()) [[unlikely]] {
    request.let_go_of_data();
  }
  if (request.outcome.ok() && !request.done) return request.let_go();
  Scope::defer(request.outcome_delivery);
}

void Manager::shut_down() {
  std::vector<Request*> held;
  {
    const Visit visit(*this);
    for_each_live([&](Request& request) {
      if (request.stage == Stage::granted) {
        // Acquire pairs with the store in Request::deliver_grant().
        if (request.delivered.load(std::memory_order_acquire) && !request.ended.exchange(true)) {
          held.push_back(&request);
        }
      } else if (request.stage < Stage::granted && request.kind != Kind::flush &&
                 request.kind != Kind::retire) {
        abort(request, shutdown_error(request.name));
      }
    });
  }
  for (Request* request : held) {
    const Scope scope;
    requests_.orphan(*request);
    request->outcome = shutdown_error(request->name);
    request->ending = Request::Ending::failed;
    request->released_event = Event::none;
    if (backend_) {
      if (Result<Event> drained = backend_->record_all()) request->released_event = *drained;
    }
    end_grant(*request);
  }
}

}  // namespace sluice::detail
