// Tasks and prefetches, and waiting for them.
#include <fmt/format.h>

#include <exception>

#include "api/blocking.hpp"
#include "api/draft.hpp"

namespace sluice {
namespace detail {
namespace {

Ticket start_acquire(Core& core, Place place, Flows flows, OnGrant& on_grant, const RequestOptions& options,
                     Caller caller) {
  const Scope scope;
  Draft draft(scope, core, place, Request::Kind::acquire, options, caller);
  if (!on_grant) {
    draft.refuse(task_error(Code::invalid_argument, options.name, "has no callback to give its grant to"));
    core.note_unheard(draft->outcome);
  }
  draft->handoff.on_grant = std::move(on_grant);
  return draft.send(flows, options);
}

}  // namespace
}  // namespace detail

using detail::Caller;
using detail::Draft;
using detail::Request;
using detail::Scope;

SLUICE_HOT_ENTRY Ticket Context::acquire(Place place, Flows flows, OnGrant on_grant,
                                         const RequestOptions& options) {
  return detail::start_acquire(*core_, place, flows, on_grant, options, Caller::user);
}

Result<Grant> Context::acquire_blocking(Place place, Flows flows, const RequestOptions& options,
                                        Timeout timeout) {
  auto grant = detail::await<Result<Grant>>(*core_, timeout, [&](OnGrant on_grant) {
    return detail::start_acquire(*core_, place, flows, on_grant, options, Caller::sluice);
  });
  // It may have been delivered on another thread, whose exceptions are not the holder's.
  if (grant && place.is_host()) {
    detail::Internals::request(*grant).granted.exceptions_at_grant = std::uncaught_exceptions();
  }
  return grant;
}

SLUICE_HOT_ENTRY Ticket Context::submit(Place place, Flows flows, Body body, Done done,
                                        const RequestOptions& options) {
  const Scope scope;
  Draft draft(scope, *core_, place, Request::Kind::submit, options, Caller::user);
  if (!body) draft.refuse(detail::task_error(Code::invalid_argument, options.name, "has no body"));
  draft->handoff.body = std::move(body);
  draft->handoff.done = std::move(done);
  return draft.send(flows, options);
}

void Context::cancel(const Ticket& ticket) { detail::withdraw(*core_, ticket, detail::Mail::Kind::cancel); }

Ticket Context::prefetch(Place place, Flows flows, Done done, const RequestOptions& options) {
  const Scope scope;
  Draft draft(scope, *core_, place, Request::Kind::prefetch, options, Caller::user);
  draft->handoff.done = std::move(done);
  return draft.send(flows);
}

Status Context::wait_idle(Timeout timeout) {
  if (Scope::is_open()) return detail::would_block_error();
  if (core_->block_until([&] { return core_->is_idle(); }, detail::deadline_after(timeout))) {
    return core_->take_unheard();
  }
  return detail::failure(Code::timed_out, [&] {
    const std::optional<Error> stall = stall_report();
    if (!stall) return Error(Code::timed_out, "timed out with requests still running, or grants still held");
    return Error(Code::timed_out, fmt::format("timed out: {}", stall->what()),
                 {stall->task(), {}, stall->shortage()});
  });
}

}  // namespace sluice
