// The calls on a grant. They run on its holder's thread, which has no token.
#include <fmt/format.h>

#include <exception>

#include "manager/core.hpp"
#include "manager/errors.hpp"
#include "sluice/grant.hpp"

namespace sluice {
namespace {

using detail::Request;
using Ending = Request::Ending;

bool is_inert(const Request* request) noexcept { return !request || request->orphaned.load(); }

void order_behind_prerequisites(Request& request, Stream stream) {
  if (request.ordered && request.ordered_stream == stream) return;
  for (const detail::Operation* each : request.prerequisites) {
    request.manager.backend()->wait(stream, each->event);
  }
  request.ordered = true;
  request.ordered_stream = stream;
}

// Waiting for the whole device can block, so it is done before the token is taken.
SLUICE_RARE void record_failure(Request& request, std::string_view failure) {
  request.outcome = detail::task_error(Code::task_failed, request.name, failure);
  if (Backend* backend = request.manager.backend()) request.note_end(backend->record_all());
}

SLUICE_RARE void end_again(Request* request, Done& done) {
  if (request) request->let_go();
  if (done) done(Error(Code::cancelled, "the grant had already ended"));
}

SLUICE_HOT_ENTRY void end(Request* request, Ending ending, Stream stream, Done& done,
                          std::string_view failure = {}) {
  // The context's destructor may have ended it first, though not while its callback runs. That callback also
  // keeps the request alive, so the grant's own share can go at once, while no other thread can touch the
  // count.
  const bool sheltered = request && request->is_inside_delivery();
  if (sheltered) {
    request->ended.store(true, std::memory_order_relaxed);  // Published by `delivered`.
    request->parties.store(2, std::memory_order_relaxed);
  } else if (!request || request->ended.exchange(true)) {
    return end_again(request, done);
  }
  {
    const detail::Scope scope;
    if (done) request->done = std::move(done);
    request->ending = ending;
    request->released_stream = stream;
    request->released_event = Event::none;
    // A stream that was never ordered is ordered now, so that its event also stands for the earlier work.
    if (ending == Ending::on_stream) order_behind_prerequisites(*request, stream);
    if (ending == Ending::failed) record_failure(*request, failure);
    request->manager.end_grant(*request);
  }
  if (!sheltered) request->let_go();
}

}  // namespace

void* Grant::address(std::size_t flow) const noexcept {
  const detail::FlowState* state = is_inert(request_) ? nullptr : request_->flow_at(flow);
  return state ? state->address : nullptr;
}

std::size_t Grant::pitch_bytes(std::size_t flow) const noexcept {
  const detail::FlowState* state = is_inert(request_) ? nullptr : request_->flow_at(flow);
  if (!state) return 0;
  const Pitched layout = state->datum->layout();
  return request_->manager.place().is_host() ? layout.pitch_bytes : layout.row_bytes;
}

void Grant::order(Stream stream) {
  if (is_inert(request_)) return;
  Backend* backend = request_->manager.backend();
  if (backend && !request_->may_have_work) request_->may_have_work = !backend->is_capturing(stream);
  order_behind_prerequisites(*request_, stream);
}

void Grant::release(Stream stream, Done done) {
  end(std::exchange(request_, nullptr), Ending::on_stream, stream, done);
}

void Grant::release_now(Done done) { end(std::exchange(request_, nullptr), Ending::now, {}, done); }

void Grant::fail(std::string_view reason, Done done) {
  if (!is_inert(request_)) request_->failure_is_known = request_->kind == Request::Kind::acquire;
  const std::string failure = reason.empty() ? "failed" : fmt::format("failed: {}", reason);
  end(std::exchange(request_, nullptr), Ending::failed, {}, done, failure);
}

void Grant::drop() noexcept {
  const bool releases =
      request_->manager.place().is_host() && std::uncaught_exceptions() <= request_->exceptions_at_grant;
  Done none;
  end(std::exchange(request_, nullptr), releases ? Ending::now : Ending::failed, {}, none,
      "failed: its grant was dropped without being released");
}

}  // namespace sluice
