// The names of the tasks that sluice itself requests. They are no part of the program, so its trace leaves
// them out.
#pragma once

#include <string_view>

namespace sluice::detail {

inline constexpr std::string_view waiting_task = "sluice::wait";
inline constexpr std::string_view planning_task = "sluice::plan";

}  // namespace sluice::detail
