// What a schedule does to each device, taken as a cache of whole copies with no fragmentation.
#pragma once

#include <vector>

#include "graph/program.hpp"

namespace sluice::graph::detail {

// The future of the value that a use leaves behind.
struct Future {
  Index next_position = none;  // Of its next reader in the same place.
  bool dead = false;           // Nobody wants it, anywhere.
  PushOut push_out = PushOut::no;
  bool arrives = false;  // This use has to find room for it,
  bool loaded = false;   // and to fetch it.
  bool stored = false;   // This use wrote it, and it goes to the host.
  bool evicted = false;  // It will be gone before that next reader.
};

struct Forecast {
  std::vector<Future> futures;  // Indexed like Program::uses.
  std::vector<Index> position;  // By task.
  Prediction prediction;
};

// Evicts by Belady's rule, or by LRU for Policy::lru, keeping `reserve` of each device empty. That room is
// what lets the next tasks' loads run behind the current ones.
Forecast forecast(const Program& program, const Schedule& schedule, Policy policy, double reserve);

}  // namespace sluice::graph::detail
