// Opening and closing a request's accesses. None of this needs the token, but all of it needs an open Scope.
#pragma once

#include "request/request.hpp"

namespace sluice::detail {

// Notes the grants that the caller holds, or gives the request an outcome that says what is wrong with them.
void take_holding(Request& request, std::span<const Grant* const> holding);

// If either of these returns false, the request holds nothing, and its outcome says why.
// Copies and checks the caller's flows, and merges repeats. It touches no datum, so it may throw bad_alloc.
bool take_flows(Request& request, Flows given);
// The last of the flows that were taken is the request's workspace.
void hide_workspace(Request& request) noexcept;
// A task enters each datum's gate, and any other request becomes a user of its data.
bool open_flows(Request& request);
// Puts `partial` in the place of the sum that `flow` adds into, unless it is refused.
Verdict open_partial(Request& request, FlowState& flow, Datum& partial);

// For a grant that has ended. The second returns whether what the task wrote has landed.
void close_host_accesses(Request& request);
bool close_device_accesses(Request& request);
// For a request that has failed before its grant.
void close_ungranted_accesses(Request& request);
// Ends its flushes, and, if it is no task, its use of its data.
void let_go_of_data(Request& request);

}  // namespace sluice::detail
