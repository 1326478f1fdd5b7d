// A datum's accesses fall into *phases*: one write or update, or a run of reads, of commuting updates or of
// adds. The phases keep their order, and the tasks within one need not.
#pragma once

#include <algorithm>
#include <boost/container/small_vector.hpp>
#include <optional>

#include "sluice/graph.hpp"

namespace sluice::graph::detail {

using sluice::detail::is_unordered;

constexpr bool is_shared(Mode mode) noexcept { return mode == Mode::read || is_unordered(mode); }
constexpr bool begins_phase(std::optional<Mode> previous, Mode mode) noexcept {
  return previous != mode || !is_shared(mode);
}
// Each task of the one phase precedes each of the other, which takes too many edges unless a *junction*
// stands between them.
constexpr bool needs_junction(std::optional<Mode> previous, Mode mode) noexcept {
  return previous && previous != mode && is_shared(*previous) && is_shared(mode);
}

inline bool has_access(const Graph& graph, Mode mode) noexcept {
  return std::ranges::any_of(graph.tasks, [&](const Task& task) {
    return std::ranges::find(task.accesses, mode, &Access::mode) != task.accesses.end();
  });
}

// A task's accesses with each datum once, by id.
inline boost::container::small_vector<Access, 8> merged_accesses(const Task& task) {
  boost::container::small_vector<Access, 8> all(task.accesses.begin(), task.accesses.end());
  std::ranges::sort(all, {}, &Access::data);
  std::size_t kept = 0;
  for (const Access& access : all) {
    if (kept > 0 && all[kept - 1].data == access.data) {
      all[kept - 1].mode = sluice::detail::merged(all[kept - 1].mode, access.mode);
    } else {
      all[kept++] = access;
    }
  }
  all.erase(all.begin() + static_cast<std::ptrdiff_t>(kept), all.end());
  return all;
}

}  // namespace sluice::graph::detail
