#include "graph/spread/chains.hpp"

namespace sluice::graph::detail {
namespace {

// The task that `task` follows in its chain, if there is one that is not yet followed.
Index chain_predecessor(const Program& program, Index task) {
  for (const Use& use : program.uses[task]) {
    if (!use.writes()) continue;
    const Index producer = program.producer_for(use);
    if (producer != none && program.successors[producer].size() == 1 &&
        program.required_place[producer] == program.required_place[task]) {
      return producer;
    }
  }
  return none;
}

}  // namespace

Chains::Chains(const Program& program) {
  std::vector<Index> chain_of;
  Index count = 0;
  for (Index task = 0; task < program.tasks(); ++task) {
    const Index previous = chain_predecessor(program, task);
    chain_of.push_back(previous == none ? count++ : chain_of[previous]);
  }
  tasks = rows_by_label(chain_of, count);
  for (Index chain = 0; chain < count; ++chain) {
    for (const Index task : tasks[chain]) {
      for (const Index earlier : program.predecessors[task]) {
        if (chain_of[earlier] != chain) predecessors.add(chain_of[earlier]);
      }
    }
    predecessors.end_row_as_set();
  }
  successors = predecessors.transposed(count);
}

}  // namespace sluice::graph::detail
