// What can be told about a sequence's task before it is taken in.
#pragma once

#include <string_view>

#include "graph/sequence/pending.hpp"

namespace sluice::graph::detail {

// `problem` is a sentence with no subject.
Error about_task(std::string_view name, const Error& problem);

// One for each flow. Throws Error for flows that `context` could never serve.
Handles checked_handles(const Context& context, Flows flows, std::string_view task);

// On a device, with each datum once.
std::size_t room_for(const Handles& handles);

}  // namespace sluice::graph::detail
