// The names of the tasks that sluice itself requests. They are no part of the program, so its trace leaves
// them out.
#pragma once

#include <string_view>

namespace sluice::detail {

inline constexpr std::string_view waiting_task = "sluice::wait";
inline constexpr std::string_view planning_task = "sluice::plan";
inline constexpr std::string_view starting_task = "sluice::start";
inline constexpr std::string_view merging_task = "sluice::merge";
inline constexpr std::string_view copying_task = "sluice::copy";

constexpr bool is_own_task(std::string_view name) noexcept {
  return name == waiting_task || name == planning_task || name == starting_task || name == merging_task ||
         name == copying_task;
}

}  // namespace sluice::detail
