#pragma once

#include <boost/container/small_vector.hpp>

#include "api/lookup.hpp"

namespace sluice::detail {

// Whose callback a request has. A blocking call has sluice's own.
enum class Caller : bool { user, sluice };

// A request on its way in. One for a place that does not exist is made on the host, only to be refused there.
// If anything throws before it is sent, it was never made, and has no callback.
class Draft {
 public:
  // The callback comes when `scope` closes, if not later.
  Draft(const Scope& /*scope*/, Core& core, Place place, Request::Kind kind, const RequestOptions& options,
        Caller caller)
      : Draft(site_or_host(core, place), kind, options) {
    const Executor* executor = options.executor ? options.executor : &core.options().executor;
    request_.blocks_caller = caller == Caller::sluice;
    request_.handoff.reset(*executor ? executor : nullptr, request_.blocks_caller);
    if (options.name.empty()) {
      request_.name.clear();
    } else {
      request_.name = options.name;
    }
    if (site_.place() != place) refuse(no_such_device(place));
    if (options.tenant > 0 && options.tenant >= core.options().tenants.size()) {
      refuse(no_such_tenant(options));
    }
    if (!options.holding.empty()) take_holding(request_, options.holding);
    // A retire's second half must still follow its flush.
    if (core.is_closing() && kind != Request::Kind::retire) refuse(shutdown_error(options.name));
  }
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;
  ~Draft() {
    if (!is_sent_) tear_up(request_);
  }

  Request* operator->() noexcept { return &request_; }
  void refuse(const Status& reason) { refuse(request_, reason); }

  // For a task.
  Ticket send(Flows flows, const RequestOptions& options) {
    if (options.workspace_bytes > 0) [[unlikely]] {
      return send_with_workspace(flows, options.workspace_bytes);
    }
    return send(flows);
  }
  Ticket send(Flows flows = {}) { return dispatch(flows, false); }

 private:
  // Once this has run, the destructor does too.
  Draft(Site& site, Request::Kind kind, const RequestOptions& options)
      : site_(site), request_(site.requests().take(kind, options)) {}

  // A workspace is a datum that only its task knows of, so it is granted, tied and counted as any flow is.
  SLUICE_RARE Ticket send_with_workspace(Flows flows, std::size_t size_bytes) {
    if (size_bytes > Shape::largest_bytes) {
      refuse(task_error(Code::invalid_argument, request_.name,
                        "has a workspace that is larger than any memory"));
      return send();
    }
    Commons& commons = site_.commons();
    boost::container::small_vector<Flow, 8> all(flows.begin(), flows.end());
    const Data workspace = Internals::handle(
        commons.registry().create({Home::workspace, size_bytes, commons.herald().shared_details()}, nullptr));
    all.push_back(write(workspace).discard_after());
    return dispatch({all.data(), all.size()}, true);
  }

  Ticket dispatch(Flows flows, bool has_workspace) {
    site_.commons().lifeline().provide_for(flows.size());
    const Ticket ticket = Internals::ticket(site_.commons(), site_.place(), request_);
    const bool is_fit = request_.outcome.ok() && take_flows(request_, flows);
    is_sent_ = true;
    if (is_fit) {
      if (has_workspace) hide_workspace(request_);
      site_.submit(request_);
    } else {
      request_.handoff.send_outcome();
    }
    return ticket;
  }

  SLUICE_RARE static void refuse(Request& request, const Status& reason) {
    if (request.outcome.ok()) request.outcome = reason;
  }
  SLUICE_RARE static void tear_up(Request& request) noexcept {
    request.parking.seniority = 0;
    request.handoff.on_grant.reset();
    request.handoff.body.reset();
    request.handoff.done.reset();
    request.venue.requests().put(request);
  }
  static Site& site_or_host(Core& core, Place place) noexcept {
    Site* site = core.site(place);
    return site ? *site : core.host();
  }

  Site& site_;
  Request& request_;
  bool is_sent_ = false;
};

}  // namespace sluice::detail
