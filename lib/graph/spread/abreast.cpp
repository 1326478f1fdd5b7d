#include "graph/spread/abreast.hpp"

#include "graph/order/walks.hpp"
#include "graph/spread/chains.hpp"

namespace sluice::graph::detail {
namespace {

double output_bytes(const Program& program, Index task) {
  std::size_t bytes = 0;
  for (const Use& use : program.uses[task]) {
    if (use.writes()) bytes += footprint(program.size_bytes[use.data]);
  }
  return static_cast<double>(bytes);
}

}  // namespace

Order abreast(const Program& program, std::span<const Index> place, double fill) {
  const Chains chains(program);
  std::vector<Index> set_of(program.tasks());
  std::vector<Index> step_of(program.tasks());
  std::vector<double> set_bytes(program.host());
  Index set = 0;
  for (const Index chain : by_levels({chains.predecessors, chains.successors}, Direction::forwards)) {
    const std::span<const Index> tasks = chains.tasks[chain];
    if (const Index device = place[tasks.back()]; device != program.host()) {
      const double bytes = output_bytes(program, tasks.back());
      const double room_bytes = fill * static_cast<double>(program.machine.capacity_bytes[device]);
      if (set_bytes[device] > 0 && set_bytes[device] + bytes > room_bytes) {
        std::ranges::fill(set_bytes, 0);
        ++set;
      }
      set_bytes[device] += bytes;
    }
    for (Index step = 0; step < tasks.size(); ++step) {
      set_of[tasks[step]] = set;
      step_of[tasks[step]] = step;
    }
  }
  return sorted_by(sorted_by(identity(program.tasks()), step_of, program.tasks()), set_of, set + 1);
}

}  // namespace sluice::graph::detail
