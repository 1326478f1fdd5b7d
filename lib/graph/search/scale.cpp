#include "graph/search/scale.hpp"

#include <algorithm>

namespace sluice::graph::detail {
namespace {

// Traffic keeps a small weight even when it is hidden, because costs are estimates and links are shared.
constexpr double hidden_traffic_weight = 0.01;
// With no costs there is no telling what overlap would gain, so it may only cost this much traffic.
constexpr double traffic_for_overlap = 0.03;
constexpr double near_ideal = 1.01;

struct Compulsory {
  std::uint64_t loaded_bytes = 0;
  std::uint64_t stored_bytes = 0;
  double device_seconds = 0;
};

Compulsory compulsory_for(const Program& program) {
  Compulsory least;
  std::vector<bool> loaded(program.size_bytes.size());
  for (const std::vector<Index>& residents : program.residents) {
    for (const Index data : residents) loaded[data] = true;
  }
  for (Index task = 0; task < program.tasks(); ++task) {
    if (program.required_place[task] == program.host()) continue;
    least.device_seconds += program.seconds[task];
    if (program.repeats) continue;  // The data may stay from run to run.
    for (const Use& use : program.uses[task]) {
      if (use.before == use.data && !loaded[use.data]) {
        loaded[use.data] = true;
        least.loaded_bytes += program.size_bytes[use.data];
      }
      if (use.writes() && program.values[use.after].is_result) {
        least.stored_bytes += program.size_bytes[use.data];
      }
    }
  }
  return least;
}

}  // namespace

Scale::Scale(const Program& program, bool by_time)
    : by_time_(by_time), bytes_per_second_(program.machine.link_bytes_per_second * program.host()) {
  const Compulsory least = compulsory_for(program);
  ideal_ = {least.loaded_bytes + least.stored_bytes,
            std::max(least.device_seconds / program.host(),
                     link_seconds(std::max(least.loaded_bytes, least.stored_bytes)))};
  for (const double seconds : seconds_to_end(program)) ideal_.seconds = std::max(ideal_.seconds, seconds);
  least_weight_ = weigh(ideal_, enough_headroom);
}

double Scale::weigh(const Outcome& outcome, double headroom) const noexcept {
  const double copying = link_seconds(outcome.moved_bytes);
  if (by_time_) return outcome.seconds + hidden_traffic_weight * copying;
  return copying * (1 - traffic_for_overlap * std::min(1.0, headroom / enough_headroom));
}

bool Scale::is_near_ideal(double weight) const noexcept { return weight <= near_ideal * least_weight_; }

std::vector<double> seconds_to_end(const Program& program) {
  std::vector<double> seconds(program.tasks());
  for (Index task = program.tasks(); task-- > 0;) {
    for (const Index later : program.successors[task]) {
      seconds[task] = std::max(seconds[task], seconds[later]);
    }
    seconds[task] += program.seconds[task];
  }
  return seconds;
}

}  // namespace sluice::graph::detail
