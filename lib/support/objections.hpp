// What can be wrong with a flow that adds, in the words that a request, a graph and a sequence share.
#pragma once

namespace sluice::detail {

inline constexpr const char* adds_and_more = "is added into, so the same task cannot use it in another way";
inline constexpr const char* adds_with_command = "is added into, so it cannot be pushed out or discarded";
inline constexpr const char* adds_with_no_reduction =
    "has no merge body to be added into with: call Context::set_reduction()";

}  // namespace sluice::detail
