#include "place/site.hpp"

#include <utility>
#include <vector>

#include "request/claiming.hpp"
#include "request/errors.hpp"

namespace sluice::detail {

// Accesses open on the calling thread, in the caller's order, whether or not it gets the token.
void Site::submit(Request& request) {
  const bool entered = enter_soon();
  if (!open_flows(request)) {
    request.handoff.send_outcome();
  } else if (entered) {
    start(request, true);
  } else {
    inbox().post({Mail::Kind::start, static_cast<Subscriber*>(&request)});
  }
  if (entered) leave();
}

void Site::handle(Mail mail) {
  auto& request = static_cast<Request&>(*static_cast<Subscriber*>(mail.subject));
  switch (mail.kind) {
    case Mail::Kind::start:
      return start(request, false);
    case Mail::Kind::resume:
      return resume(request);
    default:
      return withdraw(request, mail);
  }
}

void Site::start(Request& request, bool has_sightings) {
  if (!request.is_task()) return start_other(request);
  roll_.enrol(request);
  request.span = recorder_.add_task(request.name, request.flows);
  if (request.has_prelude) [[unlikely]] {
    return run_prelude(request);
  }
  reserve(request, has_sightings);
}

SLUICE_RARE void Site::start_other(Request& request) {
  // The tasks that came before a resize have the first call on the pool.
  if (request.is_command()) catch_up();
  roll_.enrol(request);
  take_turn(request);
}

void Site::take_turn(Request& request) {
  if (request.is_command()) return command(request);
  if (request.has_prelude) return run_prelude(request);
  if (request.is_task()) return reserve(request, false);
  if (!request.claims.empty()) {
    if (serve(request, *request.claims.front())) roll_.finish(request);
    return;
  }
  for (const FlowState& flow : request.flows) {
    Datum& datum = *flow.datum;
    Verdict verdict = Verdict::go;
    if (request.kind == Request::Kind::prefetch) {
      verdict = datum.await_no_writer(request);
      if (verdict == Verdict::conflict) return abort(request, skipped_for_writer(request.name, datum));
    } else if (request.follows_readers) {
      verdict = datum.await_no_access(request);
    } else {
      verdict = datum.await_turn(request.flush_turn, request);
    }
    if (!proceed(request, datum, verdict)) return;
    if (request.kind == Request::Kind::flush && !await_merge(request, datum)) return;
  }
  reserve(request, false);
}

bool Site::proceed(Request& request, Datum& datum, Verdict verdict) {
  if (verdict == Verdict::go) return true;
  if (verdict == Verdict::wait) {
    request.awaited_datum = &datum;
  } else {
    abort(request, refusal(request.name, datum, verdict));
  }
  return false;
}

void Site::resume(Request& request) {
  Datum* claimed = std::exchange(request.claimed, nullptr);
  look_again(request);
  if (claimed) claimed->end_claim();
}

void Site::look_again(Request& request) {
  note_wait_ended(request);
  const Status wait_failure = std::exchange(request.wait_failure, {});
  if (request.outcome.ok() && !wait_failure) {
    request.outcome = on_behalf_of(request.name, wait_failure.error());
  }
  if (!request.outcome) return abort(request, request.outcome);
  if (request.stage.is_supplying()) return supply(request);
  if (request.stage.is_pushing()) return push_out(request);
  take_turn(request);
}

void Site::withdraw(Request& request, Mail mail) {
  catch_up();  // It may have come in the same round of mail, and not have been looked at yet.
  if (request.enrolled_serial != mail.serial || !request.stage.can_withdraw()) return;
  abort(request, mail.kind == Mail::Kind::expire
                     ? timeout_error(request)
                     : task_error(Code::cancelled, request.name, "was cancelled"));
}

Status Site::timeout_error(const Request& request) {
  if (!request.awaited_datum) return task_error(Code::timed_out, request.name, "timed out");
  return flow_error(
      Code::timed_out, request.name, *request.awaited_datum,
      request.turn.is_awaited ? "was kept too long by other commuting updates" : "was not ready in time");
}

bool Site::stop_waiting(Request& request) noexcept {
  bool has_stopped = false;
  if (request.turn.is_awaited) {
    has_stopped = commons().turnstile().withdraw(request);
  } else if (request.awaited_claim) {
    has_stopped = commons().families().withdraw(*request.awaited_claim);
  } else {
    has_stopped = request.awaited_datum->unsubscribe(request);
  }
  if (has_stopped) note_wait_ended(request);
  return has_stopped;
}

void Site::note_wait_ended(Request& request) noexcept {
  request.awaited_datum = nullptr;
  request.awaited_claim = nullptr;
  request.turn.is_awaited = false;
  if (std::exchange(request.waits_in_prelude, false)) --awaiting_preludes_;
}

SLUICE_RARE void Site::abort(Request& request, Status failure) {
  if (request.outcome.ok()) request.outcome = std::move(failure);
  if (request.awaited_datum && !stop_waiting(request)) return;  // Its letter is in the post, and will end it.
  if (request.stage.can_withdraw()) unwind(request);
  roll_.fail(request, request.outcome);
}

SLUICE_RARE void Site::retreat(Request& request, Status failure) {
  if (failure.code() != Code::skipped || request.claims.empty()) return abort(request, std::move(failure));
  if (request.awaited_datum && !stop_waiting(request)) return;  // Its letter will bring it back here.
  unwind(request);
  start_over(request);
}

// Every mirror is asked for, so that the write-backs run together, but only the first is waited for.
SLUICE_RARE void Site::push_out(Request& request) {
  for (FlowState& flow : request.flows) {
    if (!flow.flushing) continue;
    const Verdict verdict = flow.datum->await_host(request.awaited_datum ? nullptr : &request);
    if (verdict == Verdict::wait) {
      if (!request.awaited_datum) request.awaited_datum = flow.datum;
      continue;
    }
    if (verdict != Verdict::go && request.outcome.ok()) {
      request.outcome = refusal(request.name, *flow.datum, verdict);
    }
    flow.flushing = false;
    flow.datum->end_flush({});
  }
  if (request.awaited_datum) return;
  while (!request.claims.empty()) {
    if (!serve(request, *request.claims.back())) return;
    commons().families().close(*request.claims.back(), {});
    request.claims.pop_back();
  }
  roll_.finish(request);
}

void Site::shut_down() {
  std::pmr::vector<Request*> seized(&commons().lifeline());
  {
    const Visit visit(*this);
    roll_.for_each([&](Request& request) {
      const bool is_owed = request.kind == Request::Kind::flush || request.kind == Request::Kind::retire;
      if (request.stage.is_granted()) {
        if (request.handoff.seize_grant()) seized.push_back(&request);
      } else if (request.stage.can_withdraw() && !is_owed) {
        abort(request, shutdown_error(request.name));
      }
    });
  }
  for (Request* request : seized) end_orphaned_grant(*request);
}

}  // namespace sluice::detail
