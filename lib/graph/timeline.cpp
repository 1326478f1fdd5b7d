#include "graph/timeline.hpp"

#include <algorithm>
#include <cmath>
#include <tuple>

namespace sluice::graph::detail {
namespace {

class Timeline {
 public:
  Timeline(const Program& program, const Chains& chains, const std::vector<Seat>& seats)
      : program_(program),
        chains_(chains),
        seats_(seats),
        lanes_(program.host() + 1),
        end_seconds_(program.tasks()) {
    for (Lane& lane : lanes_) lane.fetched_in_set.assign(program.values.size(), none);
    for (Index task = 0; task < program.tasks(); ++task) {
      const Seat& seat = seat_of(task);
      std::vector<Index>& left = lanes_[seat.place].tasks_left;
      if (left.size() <= seat.set) left.resize(seat.set + 1);
      ++left[seat.set];
      schedule_.place.push_back(seat.place);
      unfinished_.push_back(static_cast<Index>(program.predecessors[task].size()));
      if (unfinished_.back() == 0) offer(task);
    }
    for (Lane& lane : lanes_) lane.skip_finished_sets();
  }

  Schedule run() && {
    while (schedule_.order.size() < program_.tasks()) {
      Lane& lane = *std::ranges::min_element(lanes_, {}, &Lane::next_start);
      const double now = lane.next_start();
      for (; !lane.arriving.empty() && lane.arriving.top().first <= now; lane.arriving.pop()) {
        make_runnable(lane.arriving.top().second);
      }
      if (!lane.can_run()) continue;
      const Index task = std::get<2>(lane.runnable.top());
      lane.runnable.pop();
      append(task, lane, now);
      for (const Index next : program_.successors[task]) {
        if (--unfinished_[next] == 0) offer(next);
      }
    }
    return std::move(schedule_);
  }

 private:
  struct Lane {
    // Only two sets are open at a time, because each takes memory.
    [[nodiscard]] bool can_run() const {
      return !runnable.empty() && std::get<0>(runnable.top()) <= oldest_set + 1;
    }
    [[nodiscard]] double next_start() const {
      if (can_run()) return compute;
      return arriving.empty() ? HUGE_VAL : std::max(compute, arriving.top().first);
    }
    void skip_finished_sets() {
      while (oldest_set < tasks_left.size() && tasks_left[oldest_set] == 0) ++oldest_set;
    }

    double compute = 0;
    double link = 0;
    MinHeap<std::pair<double, Index>> arriving;         // By the time when their inputs can be here.
    MinHeap<std::tuple<Index, Index, Index>> runnable;  // By set, step and program order.
    std::vector<Index> tasks_left;                      // By set.
    Index oldest_set = 0;
    std::vector<Index> fetched_in_set;  // By value.
  };

  [[nodiscard]] const Seat& seat_of(Index task) const { return seats_[chains_.of_task[task]]; }

  void offer(Index task) {
    constexpr double queued_copies = 16;  // A value waits its turn behind others on both devices.
    double arrival = 0;
    for (const Use& use : program_.uses[task]) {
      const Index producer = use.before == none ? none : program_.values[use.before].producer;
      if (producer == none || seat_of(producer).place == seat_of(task).place) continue;
      arrival = std::max(arrival, end_seconds_[producer] + queued_copies * program_.copy_seconds(use.data));
    }
    Lane& lane = lanes_[seat_of(task).place];
    if (arrival > lane.compute) {
      lane.arriving.emplace(arrival, task);
    } else {
      make_runnable(task);
    }
  }

  void make_runnable(Index task) {
    lanes_[seat_of(task).place].runnable.emplace(seat_of(task).set, chains_.step_of_task[task], task);
  }

  // Each set fetches each of its inputs once, as early as it can.
  void append(Index task, Lane& lane, double now) {
    const Seat& seat = seat_of(task);
    schedule_.order.push_back(task);
    for (const Use& use : program_.uses[task]) {
      Index& fetched = lane.fetched_in_set[use.before == none ? use.after : use.before];
      if (use.before != none && (fetched == none || fetched < seat.set)) {
        lane.link += program_.copy_seconds(use.data);
      }
      fetched = lane.fetched_in_set[use.after] = fetched == none ? seat.set : std::max(fetched, seat.set);
    }
    end_seconds_[task] = lane.compute = std::max(now, lane.link) + work_seconds(program_, task);
    schedule_.rough_seconds = std::max(schedule_.rough_seconds, lane.compute);
    --lane.tasks_left[seat.set];
    lane.skip_finished_sets();
  }

  const Program& program_;
  const Chains& chains_;
  const std::vector<Seat>& seats_;
  std::vector<Lane> lanes_;
  std::vector<Index> unfinished_;  // Predecessors that are not yet in the order, by task.
  std::vector<double> end_seconds_;
  Schedule schedule_;
};

}  // namespace

Schedule order_tasks(const Program& program, const Chains& chains, const std::vector<Seat>& seats) {
  return Timeline(program, chains, seats).run();
}

}  // namespace sluice::graph::detail
