#include "graph/chains.hpp"

namespace sluice::graph::detail {
namespace {

// The task that `task` follows in its chain, if there is one that is not yet followed.
Index chain_predecessor(const Program& program, Index task) {
  for (const Use& use : program.uses[task]) {
    if (!use.writes() || use.before == none) continue;
    const Index producer = program.values[use.before].producer;
    if (producer != none && program.successors[producer].size() == 1 &&
        program.required_place[producer] == program.required_place[task]) {
      return producer;
    }
  }
  return none;
}

}  // namespace

Chains::Chains(const Program& program) {
  Rows<Index> membership;
  Index count = 0;
  for (Index task = 0; task < program.tasks(); ++task) {
    const Index previous = chain_predecessor(program, task);
    of_task.push_back(previous == none ? count++ : of_task[previous]);
    step_of_task.push_back(previous == none ? 0 : step_of_task[previous] + 1);
    membership.add(of_task.back());
    membership.end_row();
  }
  tasks = membership.transposed(count);

  for (Index chain = 0; chain < count; ++chain) {
    std::size_t resident = 0;
    for (const Index task : tasks[chain]) {
      std::size_t written = 0;
      for (const Use& use : program.uses[task]) {
        if (use.writes()) {
          written += footprint(program.size_bytes[use.data]);
        } else {
          inputs.add(use.before);
        }
      }
      resident = std::max(resident, written);
      for (const Index earlier : program.predecessors[task]) {
        if (of_task[earlier] != chain) predecessors.add(of_task[earlier]);
      }
    }
    inputs.end_row_as_set();
    predecessors.end_row_as_set();
    resident_bytes.push_back(resident);
    input_bytes.push_back(0);
    for (const Index value : inputs[chain]) input_bytes.back() += program.bytes_of_value(value);
  }
  readers = inputs.transposed(program.values.size());
  successors = predecessors.transposed(count);
}

}  // namespace sluice::graph::detail
