// What can be wrong with a flow, in the words that a request, a graph and a sequence share.
#pragma once

namespace sluice::detail {

inline constexpr const char* adds_and_more = "is added into, so the same task cannot use it in another way";
inline constexpr const char* adds_with_command = "is added into, so it cannot be pushed out or discarded";
inline constexpr const char* adds_with_no_reduction =
    "has no merge body to be added into with: call Context::set_reduction()";
inline constexpr const char* overlaps_in_one_task =
    "overlaps another of the task's data, and either both are written or one is added into";
inline constexpr const char* resizes_with_parts = "has had parts, so it keeps its size";
inline constexpr const char* resizes_with_home = "is not a temporary, so it keeps its size";
inline constexpr const char* resizes_with_reduction = "has a reduction, so it keeps its size";
inline constexpr const char* resizes_without_writing =
    "can only be given a size by a task that writes or updates it";
inline constexpr const char* resizes_twice = "is given two sizes";
inline constexpr const char* resizes_beyond_memory = "is given a size that is larger than any memory";

}  // namespace sluice::detail
