#include "request/granted.hpp"

#include <string>
#include <utility>

#include "request/errors.hpp"
#include "request/venue.hpp"

namespace sluice::detail {
namespace {

SLUICE_RARE Result<Event> record_all(const Request& request) {
  return request.granted.guests.record_all(request.venue.driver());
}

// Waiting for the whole device can block, so it is done before the token is taken.
SLUICE_RARE void record_failure(Request& request, std::string_view failure) {
  if (request.outcome.code() != Code::device_lost) {
    request.outcome = task_error(Code::task_failed, request.name, failure.empty() ? "failed" : failure);
  }
  if (request.venue.driver()) note_event(request, record_all(request));
}

SLUICE_RARE void note_no_event(Request& request, const Status& failed) {
  Granted& granted = request.granted;
  const Error& cause = failed.error();
  request.outcome = failed;
  if (granted.ending != Ending::on_stream || cause.code() == Code::device_lost) return;
  if (cause.code() != Code::invalid_argument && cause.code() != Code::busy) {
    granted.ending = Ending::failed;
    request.outcome = on_behalf_of(request.name, cause);
    return note_event(request, record_all(request));
  }
  granted.ending = Ending::stream_refused;
  request.outcome = failure(Code::invalid_argument, [&] {
    return task_error(Code::invalid_argument, request.name, std::string("was refused: ") + cause.what());
  });
  // Work from before a capture began can only be outlasted with the whole device.
  if (cause.code() == Code::busy && granted.may_have_work) note_event(request, record_all(request));
}

SLUICE_RARE void end_again(Request* request, Done* done) {
  if (request) request->handoff.let_go();
  if (done && *done) {
    (*done)(failure(Code::cancelled, [] { return Error(Code::cancelled, "the grant had already ended"); }));
  }
}

void return_to_venue(Request& request) {
  if (request.handoff.after_grant) [[unlikely]] {
    request.venue.commons().defer_chore(std::move(request.handoff.after_grant));
  }
  request.venue.take_back(request);
  // Not sooner, because take_back() records on the streams. And not in it, because forgetting can block.
  if (GuestStreams& guests = request.granted.guests; !guests.empty()) guests.forget(request.venue.driver());
}

void give_back(Request& request, Ending ending, Stream stream, Done* done, std::string_view failure) {
  if (done && *done) request.handoff.set_done_of_grant(*done);
  request.granted.ending = ending;
  request.granted.stream = stream;
  request.granted.event = Event::none;
  // A stream that was never ordered is ordered now, so that its event also stands for the earlier work.
  if (ending == Ending::on_stream) order_stream(request, stream);
  if (ending == Ending::failed) record_failure(request, failure);
  return_to_venue(request);
}

}  // namespace

void order_stream(Request& request, Stream stream) {
  Granted& granted = request.granted;
  if (granted.prerequisites.empty() || (granted.is_ordered && granted.ordered_stream == stream)) return;
  for (const Operation* each : granted.prerequisites) {
    if (Status waited = request.venue.driver().wait(stream, each->event); !waited) {
      request.outcome = std::move(waited);
    }
  }
  granted.is_ordered = true;
  granted.ordered_stream = stream;
}

void end_grant(Request* request, Ending ending, Stream stream, Done* done, std::string_view failure) {
  using Finding = Handoff::Finding;
  const Finding finding = request ? request->handoff.begin_ending_grant() : Finding::ended;
  if (finding == Finding::ended) return end_again(request, done);
  if (finding == Finding::sheltered) {
    give_back(*request, ending, stream, done, failure);
    return Scope::deliver_mail();
  }
  {
    const Scope scope;
    give_back(*request, ending, stream, done, failure);
  }
  request->handoff.let_go();
}

void end_orphaned_grant(Request& request) {
  const Scope scope;
  request.venue.requests().orphan(request);
  request.outcome = shutdown_error(request.name);
  request.granted.ending = Ending::failed;
  request.granted.event = Event::none;
  if (request.venue.driver()) {
    if (Result<Event> drained = record_all(request)) request.granted.event = *drained;
  }
  return_to_venue(request);
}

void note_event(Request& request, const Result<Event>& event) {
  if (!event) [[unlikely]] {
    return note_no_event(request, event.status());
  }
  request.granted.event = event.value();
}

}  // namespace sluice::detail
