#include "graph/spread/dealing.hpp"

#include <algorithm>

namespace sluice::graph::detail {
namespace {

// The work that each device has been given, which starts as that of the tasks that are fixed to it.
class Hands {
 public:
  explicit Hands(const Program& program) : seconds_(program.host()) {
    for (Index task = 0; task < program.tasks(); ++task) {
      const Index place = program.required_place[task];
      if (place < program.host()) seconds_[place] += program.work_seconds(task);
      if (place != program.host()) share_ += program.work_seconds(task) / program.host();
    }
  }

  [[nodiscard]] Index idlest() const {
    return static_cast<Index>(std::ranges::min_element(seconds_) - seconds_.begin());
  }
  // `device`, unless most of `seconds` would lie beyond its share.
  [[nodiscard]] Index same_or_idlest(Index device, double seconds) const {
    return seconds_[device] + seconds / 2 <= share_ ? device : idlest();
  }
  void give(Index device, double seconds) { seconds_[device] += seconds; }

 private:
  std::vector<double> seconds_;
  double share_ = 0;
};

std::vector<double> seconds_by_group(const Program& program, const std::vector<Index>& group_of) {
  std::vector<double> seconds(group_of.empty() ? 0 : std::ranges::max(group_of) + 1);
  for (Index task = 0; task < program.tasks(); ++task) {
    if (program.required_place[task] == Program::any_device) {
      seconds[group_of[task]] += program.work_seconds(task);
    }
  }
  return seconds;
}

Placement place_groups(const Program& program, const std::vector<Index>& group_of,
                       const std::vector<Index>& device_of) {
  Placement place = program.required_place;
  for (Index task = 0; task < program.tasks(); ++task) {
    if (place[task] == Program::any_device) place[task] = device_of[group_of[task]];
  }
  return place;
}

}  // namespace

Placement on_first_device(const Program& program) {
  Placement place = program.required_place;
  std::ranges::replace(place, Program::any_device, 0);
  return place;
}

Placement deal_evenly(const Program& program, const std::vector<Index>& group_of) {
  const std::vector<double> seconds = seconds_by_group(program, group_of);
  Order groups = identity(static_cast<Index>(seconds.size()));
  std::ranges::sort(groups, {}, [&](Index group) { return std::pair(-seconds[group], group); });
  Hands hands(program);
  std::vector<Index> device_of(seconds.size());
  for (const Index group : groups) {
    device_of[group] = hands.idlest();
    hands.give(device_of[group], seconds[group]);
  }
  return place_groups(program, group_of, device_of);
}

Placement deal_in_runs(const Program& program, const std::vector<Index>& group_of) {
  Hands hands(program);
  std::vector<Index> device_of;
  Index device = hands.idlest();
  for (const double seconds : seconds_by_group(program, group_of)) {
    device = device_of.emplace_back(hands.same_or_idlest(device, seconds));
    hands.give(device, seconds);
  }
  return place_groups(program, group_of, device_of);
}

Placement deal_blocks(const Program& program, const Blocking& blocking) {
  Placement place = program.required_place;
  Hands hands(program);
  Index index = 0;
  for (const Index end : blocking.ends) {
    for (Index device = hands.idlest(); index < end; ++index) {
      const Index task = blocking.order[index];
      if (place[task] != Program::any_device) continue;
      device = place[task] = hands.same_or_idlest(device, program.work_seconds(task));
      hands.give(device, program.work_seconds(task));
    }
  }
  return place;
}

}  // namespace sluice::graph::detail
