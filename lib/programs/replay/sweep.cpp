#include "replay/sweep.hpp"

#include <algorithm>
#include <set>

#include "sluice/share/admission.hpp"

namespace sluice::tools {
namespace {

std::set<std::size_t> capacities_for(const graph::Graph& graph) {
  constexpr std::size_t parts = 32;
  const std::size_t least_bytes = share::estimate(graph).device.least_capacity_bytes;
  const std::size_t all_bytes = totals_of(graph).all_bytes;
  std::set<std::size_t> capacities = {all_bytes};
  for (const std::size_t count : {1, 2, 4, 8, 12, 16, 24}) {
    capacities.insert(std::max(least_bytes, footprint(all_bytes / parts * count)));
  }
  return capacities;
}

}  // namespace

std::vector<SweepPoint> sweep(Trace& trace, ReplaySettings settings) {
  settings.backend = Kind::sim;
  std::vector<SweepPoint> points;
  for (const std::size_t capacity_bytes : capacities_for(trace.graph)) {
    SweepPoint& point = points.emplace_back(SweepPoint{capacity_bytes});
    settings.capacity_bytes = capacity_bytes;
    for (std::size_t policy = 0; policy < point.moved_bytes.size(); ++policy) {
      settings.policy = swept_policies[policy].first;
      const ReplayReport report = replay(trace, settings);
      const Counters& moved = report.counters;
      point.seconds[policy] = report.simulated_seconds.value_or(0);
      point.moved_bytes[policy] = moved.loaded_bytes + moved.stored_bytes + moved.peer_bytes;
    }
  }
  return points;
}

}  // namespace sluice::tools
