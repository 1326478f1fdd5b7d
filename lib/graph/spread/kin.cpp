#include "graph/spread/kin.hpp"

#include "graph/order/groups.hpp"
#include "graph/order/walks.hpp"
#include "graph/spread/chains.hpp"

namespace sluice::graph::detail {

std::vector<Index> by_owner(const Program& program) {
  Groups groups(program.tasks());
  std::vector<Index> last_writer(program.size_bytes.size(), none);
  for (Index task = 0; task < program.tasks(); ++task) {
    if (program.required_place[task] == program.host()) continue;
    const std::size_t largest_bytes = program.largest_bytes(task);
    for (const Use& use : program.uses[task]) {
      if (!use.writes() || is_minor(program.size_bytes[use.data], largest_bytes)) continue;
      if (const Index other = std::exchange(last_writer[use.data], task); other != none) {
        groups.join(other, task);
      }
    }
  }
  return groups.labels();
}

// A chain continues the shortest of its predecessors that nothing continues yet.
std::vector<Index> by_line(const Program& program) {
  const Chains chains(program);
  Groups groups(program.tasks());
  std::vector<bool> continued(chains.size());
  for (const Index chain : by_levels({chains.predecessors, chains.successors}, Direction::forwards)) {
    Index chosen = none;
    for (const Index earlier : chains.predecessors[chain]) {
      if (continued[earlier]) continue;
      if (chosen == none || chains.tasks[earlier].size() < chains.tasks[chosen].size()) chosen = earlier;
    }
    if (chosen != none) continued[chosen] = true;
    const Index first = chains.tasks[chosen == none ? chain : chosen].front();
    for (const Index task : chains.tasks[chain]) groups.join(first, task);
  }
  return groups.labels();
}

}  // namespace sluice::graph::detail
