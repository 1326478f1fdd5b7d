#include "graph/order/residents_first.hpp"

#include <algorithm>

namespace sluice::graph::detail {

Schedule residents_first(const Program& program, Schedule schedule) {
  std::vector<std::vector<bool>> is_resident(program.host(), std::vector<bool>(program.size_bytes.size()));
  for (Index device = 0; device < program.host(); ++device) {
    for (const Index data : program.residents[device]) is_resident[device][data] = true;
  }
  const std::size_t largest_bytes = program.size_bytes.empty() ? 0 : std::ranges::max(program.size_bytes);

  std::vector<bool> is_early(program.tasks());
  std::vector<Index> early;
  std::vector<Index> late;
  for (const Index task : schedule.order) {
    const Index place = schedule.place[task];
    const auto needs_no_load = [&](const Use& use) {
      return place == program.host() || use.before != use.data || is_resident[place][use.data] ||
             is_minor(program.size_bytes[use.data], largest_bytes);
    };
    is_early[task] = std::ranges::all_of(program.uses[task], needs_no_load) &&
                     std::ranges::all_of(program.predecessors[task],
                                         [&](Index earlier) -> bool { return is_early[earlier]; });
    (is_early[task] ? early : late).push_back(task);
  }
  early.insert(early.end(), late.begin(), late.end());
  return {std::move(early), std::move(schedule.place)};
}

}  // namespace sluice::graph::detail
