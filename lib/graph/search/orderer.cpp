#include "graph/search/orderer.hpp"

#include <algorithm>

#include "graph/order/lives.hpp"
#include "graph/order/slice_or_bisect.hpp"

namespace sluice::graph::detail {
namespace {

constexpr double likeliest_fill_for_time = 0.89;
constexpr double likeliest_fill_for_traffic = 0.94;

// A workspace that few tasks have costs only a few evictions, so it is not worth a block's room.
Bytes mean_workspace(const Program& program, Bytes capacity) {
  double sum = 0;
  for (Index task = 0; task < program.tasks(); ++task) {
    if (program.required_place[task] == program.host()) continue;
    sum += std::min(static_cast<double>(program.workspace_bytes[task]), static_cast<double>(capacity));
  }
  return static_cast<Bytes>(sum / std::max(program.tasks(), Index{1}));
}

}  // namespace

Orderer::Orderer(const Program& program, Budget& budget)
    : budget_(budget),
      part_(part_of(program)),
      capacity_(
          static_cast<Bytes>(std::min(std::ranges::min(program.machine.capacity_bytes), largest_size_bytes))),
      likeliest_fill_(program.has_costs ? likeliest_fill_for_time : likeliest_fill_for_traffic) {
  capacity_ -= mean_workspace(program, capacity_);
  capacity_ -= drop_crumbs(part_, capacity_);
}

Blocking Orderer::order_for(double fill) {
  FoundOrder found = find_order(part_, static_cast<Bytes>(fill * static_cast<double>(capacity_)));
  latest_seconds_ = Budget::ordering(found.steps);
  budget_.spend(latest_seconds_);
  return std::move(found.blocking);
}

}  // namespace sluice::graph::detail
