// What can be told about a sequence's task before it is taken in.
#pragma once

#include <string_view>

#include "graph/sequence/backlog.hpp"

namespace sluice::graph::detail {

// `problem` is a sentence with no subject.
Error about_task(std::string_view name, const Error& problem);

// One for each flow. Throws Error for flows that `context` could never serve.
Handles checked_handles(const Context& context, Flows flows, std::string_view task);

// On a device, with each datum once.
// If it `is_hopeful`, a datum that an earlier task is to give a size counts for nothing, since it may shrink.
std::size_t room_for(Flows flows, const Handles& handles, const Backlog& backlog, bool is_hopeful);

}  // namespace sluice::graph::detail
