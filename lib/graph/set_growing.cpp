#include "graph/set_growing.hpp"

#include <algorithm>
#include <cmath>

#include "graph/timeline.hpp"

namespace sluice::graph::detail {
namespace {

// An input that very many chains read says little about any of them, and visiting them all would be
// quadratic.
constexpr std::size_t most_readers = 512;

class Grower {
 public:
  Grower(const Program& program, const Chains& chains, double fill)
      : program_(program),
        chains_(chains),
        fill_(fill),
        chain_(chains.size()),
        value_(program.values.size()),
        ready_(program.host() + 2),
        seats_(chains.size()),
        loads_(program.host() + 1) {
    for (Index task = 0; task < program.tasks(); ++task) {
      if (program.required_place[task] != program.host()) device_work_ += work_seconds(program, task);
    }
    for (Index chain = 0; chain < chains.size(); ++chain) {
      chain_[chain].unplaced = static_cast<Index>(chains.predecessors[chain].size());
      if (chain_[chain].unplaced == 0) ready_for(required_place(chain)).push(chain);
    }
  }

  Schedule run() && {
    for (Index placed = 0; placed < chains_.size(); placed += members_) {
      ++set_;
      grow(choose_place_and_seed());
      ++loads_[place_].sets;
    }
    return order_tasks(program_, chains_, seats_);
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
  };
  struct Load {
    double seconds = 0;
    Index sets = 0;
  };

  [[nodiscard]] Index required_place(Index chain) const {
    return program_.required_place[chains_.tasks[chain][0]];
  }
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
      if (first == none || (seed != none && loads_[device].seconds >= loads_[place_].seconds)) continue;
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
    members_ = 0;
    candidates_ = {};
    set_bytes_ = 0;
    const double most_work =
        program_.host() > 1 ? device_work_ / program_.host() : HUGE_VAL;  // A fair share.
    join(seed);
    if (place_ == program_.host()) return;
    const double most_bytes = fill_ * static_cast<double>(program_.machine.capacity_bytes[place_]);
    while (!candidates_.empty() && loads_[place_].seconds < most_work) {
      const auto [old_score, chain] = candidates_.top();
      candidates_.pop();
      if (chain_[chain].placed) continue;
      if (const double now = score(chain); now > old_score) {
        candidates_.emplace(now, chain);
        continue;
      }
      // New inputs are only worth it if there is room for the row of chains that will follow them.
      const bool opens_row = 2 * chain_[chain].shared_bytes < chains_.input_bytes[chain] * 3 / 2;
      const double row = opens_row ? std::max(1.0, 0.7 * std::sqrt(static_cast<double>(members_))) : 1.0;
      if (static_cast<double>(set_bytes_) + row * static_cast<double>(chains_.resident_bytes[chain]) >
          most_bytes) {
        return;
      }
      join(chain);
    }
  }

  void join(Index chain) {
    chain_[chain].placed = true;
    ++members_;
    seats_[chain] = {place_, loads_[place_].sets};
    set_bytes_ += chains_.resident_bytes[chain];
    for (const Index value : chains_.inputs[chain]) share(value);
    for (const Index task : chains_.tasks[chain]) {
      loads_[place_].seconds += work_seconds(program_, task);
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
      const Index required = required_place(other);
      const bool fits_here = required == Program::any_device || required == place_;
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
    while (state.placed_readers < all.size() && chain_[all[state.placed_readers]].placed) {
      ++state.placed_readers;
    }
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

  const Program& program_;
  const Chains& chains_;
  const double fill_;
  std::vector<ChainState> chain_;
  std::vector<ValueState> value_;
  std::vector<MinHeap<Index>> ready_;  // By required place, and last those that may go on any device.
  std::vector<Seat> seats_;
  std::vector<Load> loads_;  // By place.
  double device_work_ = 0;

  // The set that is being grown.
  Index set_ = 0;
  Index place_ = 0;
  Index members_ = 0;
  std::vector<Index> touched_;
  MinHeap<std::pair<double, Index>> candidates_;
  std::size_t set_bytes_ = 0;
};

}  // namespace

Schedule grow_sets(const Program& program, const Chains& chains, double fill) {
  return Grower(program, chains, fill).run();
}

}  // namespace sluice::graph::detail
