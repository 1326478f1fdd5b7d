// Opening and closing a request's accesses. None of this needs the token, but all of it needs an open Scope.
#pragma once

#include "request/request.hpp"

namespace sluice::detail {

// Takes in the caller's flows. A task enters each datum's gate, and any other request becomes a user of its
// data. If it returns false the request holds nothing, and its outcome says why.
bool open_flows(Request& request, Flows given);

// For a grant that has ended. The second returns whether what the task wrote has landed.
void close_host_accesses(Request& request);
bool close_device_accesses(Request& request);
// For a request that has failed before its grant.
void close_ungranted_accesses(Request& request);
// Ends its flushes, and, if it is no task, its use of its data.
void let_go_of_data(Request& request);

}  // namespace sluice::detail
