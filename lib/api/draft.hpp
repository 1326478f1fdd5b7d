#pragma once

#include "api/lookup.hpp"

namespace sluice::detail {

// Whose callback a request has. sluice's own, behind a blocking call, never goes to an executor.
enum class Caller : bool { user, sluice };

// A request on its way in. One for a place that does not exist is made on the host, only to be refused there.
class Draft {
 public:
  // The callback comes when `scope` closes, if not later.
  Draft(const Scope& /*scope*/, Core& core, Place place, Request::Kind kind, const RequestOptions& options,
        Caller caller)
      : site_(site_or_host(core, place)), request_(site_.requests().take(kind, options)) {
    const Executor* executor = options.executor ? options.executor : &core.options().executor;
    request_.handoff.reset(caller == Caller::user && *executor ? executor : nullptr);
    request_.blocks_caller = caller == Caller::sluice;
    if (site_.place() != place) refuse(no_such_device(place));
    if (options.tenant > 0 && options.tenant >= core.options().tenants.size()) {
      refuse(no_such_tenant(options));
    }
    // A retire's second half must still follow its flush.
    if (core.is_closing() && kind != Request::Kind::retire) refuse(shutdown_error(options.name));
  }

  Request* operator->() noexcept { return &request_; }
  [[nodiscard]] bool is_refused() const noexcept { return !request_.outcome.ok(); }
  void refuse(const Error& reason) { refuse(request_, reason); }

  Ticket send(Flows flows = {}) {
    const Ticket ticket = Internals::ticket(site_.commons(), site_.place(), request_);
    if (is_refused()) {
      request_.handoff.send_outcome();
    } else {
      site_.submit(request_, flows);
    }
    return ticket;
  }

 private:
  SLUICE_RARE static void refuse(Request& request, const Error& reason) {
    if (request.outcome.ok()) request.outcome = reason;
  }
  static Site& site_or_host(Core& core, Place place) noexcept {
    Site* site = core.site(place);
    return site ? *site : core.host();
  }

  Site& site_;
  Request& request_;
};

}  // namespace sluice::detail
