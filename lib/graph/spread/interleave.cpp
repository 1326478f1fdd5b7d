#include "graph/spread/interleave.hpp"

#include <cmath>

#include "graph/order/permutation.hpp"

namespace sluice::graph::detail {
namespace {

// A value waits its turn behind others on both devices.
constexpr double queued_copies = 4;

// One place's ready tasks, as their ranks in the wished order.
struct Queue {
  [[nodiscard]] double next_start() const {
    if (!runnable.empty()) return free_at;
    return arriving.empty() ? HUGE_VAL : std::max(free_at, arriving.top().first);
  }

  double free_at = 0;
  MinHeap<std::pair<double, Index>> arriving;  // By the time when their inputs can be here.
  MinHeap<Index> runnable;
};

}  // namespace

Schedule interleave(const Program& program, Schedule wish) {
  const std::vector<Index> rank = ranks_in(wish.order);
  std::vector<Queue> queues(program.host() + 1);
  std::vector<double> end(program.tasks());
  const auto offer = [&](Index task) {
    double arrival = 0;
    for (const Index earlier : program.predecessors[task]) arrival = std::max(arrival, end[earlier]);
    for (const Use& use : program.uses[task]) {
      const Index producer = program.producer_for(use);
      if (producer == none || wish.place[producer] == wish.place[task]) continue;
      arrival = std::max(arrival, end[producer] + queued_copies * program.copy_seconds(use.data));
    }
    Queue& queue = queues[wish.place[task]];
    if (arrival <= queue.free_at) return queue.runnable.push(rank[task]);
    queue.arriving.emplace(arrival, rank[task]);
  };
  std::vector<Index> unfinished(program.tasks());  // Predecessors.
  for (Index task = 0; task < program.tasks(); ++task) {
    unfinished[task] = static_cast<Index>(program.predecessors[task].size());
    if (unfinished[task] == 0) offer(task);
  }

  Order order;
  order.reserve(program.tasks());
  while (order.size() < program.tasks()) {
    Queue& queue = *std::ranges::min_element(queues, {}, &Queue::next_start);
    const double now = queue.next_start();
    while (!queue.arriving.empty() && queue.arriving.top().first <= now) {
      queue.runnable.push(take_top(queue.arriving).second);
    }
    const Index task = order.emplace_back(wish.order[take_top(queue.runnable)]);
    end[task] = queue.free_at = now + program.work_seconds(task);
    for (const Index later : program.successors[task]) {
      if (--unfinished[later] == 0) offer(later);
    }
  }
  return {std::move(order), std::move(wish.place)};
}

}  // namespace sluice::graph::detail
