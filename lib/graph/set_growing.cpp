#include "graph/set_growing.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <queue>
#include <tuple>

namespace sluice::graph::detail {
namespace {

// An input that very many chains read says little about any of them, and visiting them all would be
// quadratic.
constexpr std::size_t most_readers = 512;
constexpr double least_task_seconds = 2e-6;

template <class T>
using MinHeap = std::priority_queue<T, std::vector<T>, std::greater<>>;

class Grower {
 public:
  Grower(const Program& program, const Chains& chains, double fill)
      : program_(program),
        chains_(chains),
        fill_(fill),
        chain_(chains.size()),
        value_(program.values.size()),
        ready_(program.host() + 2),
        clock_(program.host() + 1),
        unfinished_(program.tasks()),
        end_seconds_(program.tasks()) {
    schedule_.place.resize(program.tasks());
    for (Index task = 0; task < program.tasks(); ++task) {
      unfinished_[task] = static_cast<Index>(program.predecessors[task].size());
      if (program.required_place[task] != program.host()) work_left_ += work(task);
    }
    for (Index chain = 0; chain < chains.size(); ++chain) {
      chain_[chain].unplaced = static_cast<Index>(chains.predecessors[chain].size());
      if (chain_[chain].unplaced == 0) ready_for(required_place(chain)).push(chain);
    }
  }

  Schedule run() && {
    while (schedule_.order.size() < program_.tasks()) {
      ++set_;
      grow(choose_place_and_seed());
      run_step_by_step();
    }
    return std::move(schedule_);
  }

 private:
  // Fields after `set` are only good while it is the current one.
  struct ChainState {
    Index unplaced = 0;  // Predecessors that are in no set yet.
    bool placed = false;
    bool touched = false;
    Index set = 0;
    Index first_shared = none;
    std::size_t shared_bytes = 0;
  };
  struct ValueState {
    Index placed_readers = 0;  // This many at the front are known to be placed.
    Index set = 0;
    Index users = 0;
    Index fetched_in_set = 0;
  };
  struct Clock {
    double compute = 0;
    double link = 0;
  };

  [[nodiscard]] Index required_place(Index chain) const {
    return program_.required_place[chains_.tasks[chain][0]];
  }
  [[nodiscard]] double work(Index task) const { return std::max(program_.seconds[task], least_task_seconds); }
  MinHeap<Index>& ready_for(Index place) {
    return place == Program::any_device ? ready_.back() : ready_[place];
  }

  Index first_ready(Index place) {
    MinHeap<Index>& ready = ready_for(place);
    while (!ready.empty() && chain_[ready.top()].placed) ready.pop();
    return ready.empty() ? none : ready.top();
  }

  // The host goes as early as it can, because it takes no room and may unblock the devices.
  Index choose_place_and_seed() {
    place_ = program_.host();
    Index seed = first_ready(place_);
    if (seed != none) return seed;
    for (Index device = 0; device < program_.host(); ++device) {
      const Index first = std::min(first_ready(device), first_ready(Program::any_device));
      if (first == none || (seed != none && clock_[device].compute >= clock_[place_].compute)) continue;
      place_ = device;
      seed = first;
    }
    return seed;
  }

  // Lower is better. Bringing in new inputs pays off in the chains that can then join for nothing, and there
  // are more of those on the side of the set that has had fewer users. That keeps the set square.
  [[nodiscard]] double score(Index chain) const {
    const ChainState& state = chain_[chain];
    const auto missing = static_cast<double>(chains_.input_bytes[chain] - state.shared_bytes);
    return missing / static_cast<double>(state.shared_bytes + 1) * value_[state.first_shared].users;
  }

  void grow(Index seed) {
    members_.clear();
    candidates_ = {};
    set_bytes_ = 0;
    set_work_ = 0;
    const double most_work = work_allowance();
    join(seed);
    if (place_ == program_.host()) return;
    const double most_bytes = fill_ * static_cast<double>(program_.machine.capacity_bytes[place_]);
    while (!candidates_.empty() && set_work_ < most_work) {
      const auto [old_score, chain] = candidates_.top();
      candidates_.pop();
      if (chain_[chain].placed) continue;
      if (const double now = score(chain); now > old_score) {
        candidates_.emplace(now, chain);
        continue;
      }
      // New inputs are only worth it if there is room for the row of chains that will follow them.
      const bool opens_row = 2 * chain_[chain].shared_bytes < chains_.input_bytes[chain] * 3 / 2;
      const double row =
          opens_row ? std::max(1.0, 0.7 * std::sqrt(static_cast<double>(members_.size()))) : 1.0;
      if (static_cast<double>(set_bytes_) + row * static_cast<double>(chains_.resident_bytes[chain]) >
          most_bytes)
        return;
      join(chain);
    }
  }

  // With several devices, a set stops at the time when all of them would finish together.
  [[nodiscard]] double work_allowance() const {
    const Index devices = program_.host();
    if (devices < 2 || place_ == program_.host()) return HUGE_VAL;
    double total = work_left_;
    for (Index device = 0; device < devices; ++device) total += clock_[device].compute;
    return std::min(total / devices - clock_[place_].compute, work_left_ / devices * 1.5);
  }

  void join(Index chain) {
    chain_[chain].placed = true;
    members_.push_back(chain);
    set_bytes_ += chains_.resident_bytes[chain];
    for (const Index value : chains_.inputs[chain]) share(value);
    for (const Index task : chains_.tasks[chain]) {
      set_work_ += work(task);
      for (const Use& use : program_.uses[task]) {
        if (use.writes()) share(use.after);
      }
    }
    for (const Index next : chains_.successors[chain]) {
      if (--chain_[next].unplaced > 0) continue;
      ready_for(required_place(next)).push(next);
      if (chain_[next].set == set_) touch(next);
    }
    for (const Index other : touched_) {
      chain_[other].touched = false;
      const bool fits_here = required_place(other) == Program::any_device || required_place(other) == place_;
      if (chain_[other].unplaced == 0 && fits_here) candidates_.emplace(score(other), other);
    }
    touched_.clear();
  }

  void share(Index value) {
    ValueState& state = value_[value];
    if (std::exchange(state.set, set_) == set_) {
      ++state.users;
      return;
    }
    state.users = 1;
    const std::span<const Index> all = chains_.readers[value];
    while (state.placed_readers < all.size() && chain_[all[state.placed_readers]].placed)
      ++state.placed_readers;
    for (const Index reader :
         all.subspan(state.placed_readers, std::min(most_readers, all.size() - state.placed_readers))) {
      ChainState& chain = chain_[reader];
      if (chain.placed) continue;
      if (std::exchange(chain.set, set_) != set_) {
        chain.shared_bytes = 0;
        chain.first_shared = value;
      }
      chain.shared_bytes += program_.bytes_of_value(value);
      touch(reader);
    }
  }

  void touch(Index chain) {
    if (!std::exchange(chain_[chain].touched, true)) touched_.push_back(chain);
  }

  void run_step_by_step() {
    MinHeap<std::pair<Index, Index>> runnable;
    for (const Index chain : members_) {
      const Index first = chains_.tasks[chain][0];
      if (unfinished_[first] == 0) runnable.emplace(0, first);
    }
    while (!runnable.empty()) {
      const Index task = runnable.top().second;
      runnable.pop();
      append(task);
      for (const Index next : program_.successors[task]) {
        if (--unfinished_[next] == 0 && chain_[chains_.of_task[next]].placed) {
          runnable.emplace(chains_.step_of_task[next], next);
        }
      }
    }
  }

  // A rough clock, only good enough to choose between devices: each set fetches each of its inputs once.
  void append(Index task) {
    schedule_.order.push_back(task);
    schedule_.place[task] = place_;
    Clock& clock = clock_[place_];
    for (const Use& use : program_.uses[task]) {
      if (use.before != none && value_[use.before].fetched_in_set != set_) {
        const Index producer = program_.values[use.before].producer;
        if (producer != none && schedule_.place[producer] != place_)
          clock.link = std::max(clock.link, end_seconds_[producer]);
        clock.link +=
            static_cast<double>(program_.size_bytes[use.data]) / program_.machine.link_bytes_per_second;
        value_[use.before].fetched_in_set = set_;
      }
      value_[use.after].fetched_in_set = set_;
    }
    end_seconds_[task] = clock.compute = std::max(clock.compute, clock.link) + work(task);
    if (place_ != program_.host()) work_left_ -= work(task);
  }

  const Program& program_;
  const Chains& chains_;
  const double fill_;
  std::vector<ChainState> chain_;
  std::vector<ValueState> value_;
  std::vector<MinHeap<Index>> ready_;  // By required place, and last those that may go on any device.
  std::vector<Clock> clock_;
  std::vector<Index> unfinished_;  // Predecessors that are not yet in the order, by task.
  std::vector<double> end_seconds_;
  double work_left_ = 0;
  Schedule schedule_;

  // The set that is being grown.
  Index set_ = 0;
  Index place_ = 0;
  std::vector<Index> members_;
  std::vector<Index> touched_;
  MinHeap<std::pair<double, Index>> candidates_;
  std::size_t set_bytes_ = 0;
  double set_work_ = 0;
};

}  // namespace

Schedule grow_sets(const Program& program, const Chains& chains, double fill) {
  return Grower(program, chains, fill).run();
}

}  // namespace sluice::graph::detail
