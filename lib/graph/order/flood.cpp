#include "graph/order/flood.hpp"

namespace sluice::graph::detail {

Order flood(const Part& part, Index seed) {
  const Rows<Index> users = part.touches.transposed(part.lives.size(), &Touch::life);
  Order reached;
  reached.reserve(part.tasks());
  std::vector<Index> turn_of(part.tasks(), none);
  std::vector<Index> opened_at(part.lives.size(), none);
  Index opened = 0;
  const auto reach = [&](Index task) {
    if (turn_of[task] != none) return;
    turn_of[task] = 0;
    reached.push_back(task);
  };
  const auto open = [&](Index life) {
    if (opened_at[life] == none) {
      opened_at[life] = opened++;
      for (const Index task : users[life]) reach(task);
    }
    return opened_at[life];
  };

  // A minor life may be shared by all, so it is opened only when the flood has run dry.
  std::vector<Index> minor;
  std::size_t next_minor = 0;
  Index next_seed = 0;
  reach(seed);
  for (Index index = 0; index < part.tasks(); ++index) {
    while (index == reached.size() && next_minor < minor.size()) open(minor[next_minor++]);
    while (index == reached.size()) reach(next_seed++);
    const Index task = reached[index];
    for (const Touch& touch : part.touches[task]) {
      if (touch.is_minor) {
        minor.push_back(touch.life);
      } else {
        const Index turn = open(touch.life);
        turn_of[task] = std::max(turn_of[task], turn);
      }
    }
  }
  return sorted_by(reached, turn_of, opened + 1);
}

}  // namespace sluice::graph::detail
