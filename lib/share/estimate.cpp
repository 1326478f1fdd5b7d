// What a graph will take at its peak, worked out with no device.
#include <algorithm>

#include "share/saturating.hpp"
#include "sluice/share/admission.hpp"

namespace sluice::share {
namespace {

using detail::rounded_up;
using detail::sum;

// Covers a mirror's padding, and a little for the gaps between them.
std::size_t mirror_cost(std::size_t size_bytes) noexcept {
  return sum({rounded_up(size_bytes, size_bytes < MiB ? alignment_bytes : 64 * KiB), alignment_bytes});
}

std::size_t index_in(const graph::Graph& graph, graph::DataId id) {
  if (static_cast<std::size_t>(id) >= graph.data.size()) {
    throw Error(Code::invalid_argument, "a task uses a datum that is not in the graph");
  }
  return static_cast<std::size_t>(id);
}

std::size_t largest_device_task_bytes(const graph::Graph& graph) {
  std::vector<const graph::Task*> last_user(graph.data.size());
  std::vector<std::size_t> sizes;
  for (const graph::Datum& datum : graph.data) sizes.push_back(datum.size_bytes);
  std::size_t largest = 0;
  for (const graph::Task& task : graph.tasks) {
    for (const graph::NewSize& size : task.sizes) {
      const auto is_read = [&](const graph::Access& each) {
        return each.data == size.data && reads(each.mode);
      };
      std::size_t& granted_bytes = sizes[index_in(graph, size.data)];
      granted_bytes =
          std::max(size.size_bytes, std::ranges::any_of(task.accesses, is_read) ? granted_bytes : 0);
    }
    const bool may_use_host = task.place ? task.place->is_host() : static_cast<bool>(task.host_body);
    std::size_t bytes = rounded_up(task.workspace_bytes, alignment_bytes);
    for (const graph::Access& access : task.accesses) {
      if (std::exchange(last_user[index_in(graph, access.data)], &task) == &task) continue;
      bytes = sum({bytes, rounded_up(sizes[index_in(graph, access.data)], alignment_bytes)});
    }
    for (const graph::NewSize& size : task.sizes) sizes[index_in(graph, size.data)] = size.size_bytes;
    if (!may_use_host) largest = std::max(largest, bytes);
  }
  return largest;
}

// The mirrors that are no datum's: a partial sum for each place, each new size, and the workspaces of host
// tasks, which may all be admitted at once.
std::size_t unnamed_mirror_bytes(const graph::Graph& graph, std::size_t devices) {
  std::vector<bool> is_sum(graph.data.size());
  std::size_t bytes = 0;
  for (const graph::Task& task : graph.tasks) {
    const bool may_use_host = task.place ? task.place->is_host() : static_cast<bool>(task.host_body);
    if (may_use_host && task.workspace_bytes > 0) bytes = sum({bytes, mirror_cost(task.workspace_bytes)});
    for (const graph::NewSize& size : task.sizes) bytes = sum({bytes, mirror_cost(size.size_bytes)});
    for (const graph::Access& access : task.accesses) {
      if (access.mode != Mode::add || is_sum[index_in(graph, access.data)]) continue;
      is_sum[index_in(graph, access.data)] = true;
      bytes = sum({bytes, detail::product(mirror_cost(graph[access.data].size_bytes), sum({devices, 1}))});
    }
  }
  return bytes;
}

std::size_t peak_of_live_temporaries(const graph::Graph& graph, const graph::Plan& plan) {
  std::vector<bool> alive(graph.data.size());
  std::size_t bytes = 0;
  std::size_t peak = 0;
  for (const graph::Step& step : plan.steps) {
    for (const graph::PlannedFlow& flow : step.flows) {
      const std::size_t index = index_in(graph, flow.data);
      if (!graph.data[index].temporary || alive[index]) continue;
      alive[index] = true;
      bytes = sum({bytes, mirror_cost(graph.data[index].size_bytes)});
    }
    peak = std::max(peak, bytes);
    for (const graph::PlannedFlow& flow : step.flows) {
      const auto index = static_cast<std::size_t>(flow.data);
      if (!flow.discard_after || !alive[index]) continue;
      alive[index] = false;
      bytes -= std::min(bytes, mirror_cost(graph.data[index].size_bytes));
    }
  }
  return peak;
}

}  // namespace

std::size_t Demand::device_bytes() const noexcept {
  constexpr std::size_t granule_bytes = 2 * MiB;
  const std::size_t pool_bytes = device.capacity_bytes.value_or(device.least_capacity_bytes);
  return sum({rounded_up(pool_bytes, granule_bytes), rounded_up(scratch_bytes, granule_bytes)});
}

std::size_t Demand::host_bytes() const noexcept {
  return sum({home_bytes, mirror_bytes, file_mirror_bytes, bookkeeping_bytes,
              detail::product(device.staging_bytes, devices)});
}

Demand estimate(const graph::Graph& graph, const DeviceOptions& device, std::size_t devices) {
  // A datum with its name is two, and so is each copy with its hint.
  constexpr std::size_t record_bytes = 256;
  constexpr std::size_t request_bytes = 2 * KiB;
  constexpr std::size_t most_requests = 4096;  // What graph::run() keeps outstanding on each place.
  Demand demand{.device = device, .devices = devices};
  demand.device.least_capacity_bytes =
      std::max(device.least_capacity_bytes, largest_device_task_bytes(graph));
  demand.mirror_bytes = unnamed_mirror_bytes(graph, devices);
  for (const graph::Datum& datum : graph.data) {
    if (datum.whole) continue;
    if (datum.temporary || datum.in_file) {
      std::size_t& account = datum.temporary ? demand.mirror_bytes : demand.file_mirror_bytes;
      account = sum({account, mirror_cost(datum.size_bytes)});
    } else {
      demand.home_bytes = sum({demand.home_bytes, rounded_up(datum.size_bytes, alignment_bytes)});
    }
  }
  const std::size_t for_each_place =
      2 * record_bytes * graph.data.size() + request_bytes * std::min(graph.tasks.size(), most_requests);
  demand.bookkeeping_bytes =
      sum({detail::product(for_each_place, sum({devices, 1})), record_bytes * graph.tasks.size()});
  return demand;
}

// One device takes its steps in order. A value that the plan has done with keeps its mirror only while its
// copy is still in the pool, so the pool's size bounds those.
Demand estimate(const graph::Graph& graph, const graph::Plan& plan, const DeviceOptions& device,
                std::size_t devices) {
  if (plan.steps.size() != graph.tasks.size()) {
    throw Error(Code::invalid_argument, "the plan is not one of this graph");
  }
  Demand demand = estimate(graph, device, devices);
  const bool is_one_lane = devices == 1 && std::ranges::none_of(plan.steps, [](const graph::Step& step) {
                             return step.place.is_host();
                           });
  const bool has_parts =
      std::ranges::any_of(graph.data, [](const graph::Datum& each) { return each.whole.has_value(); });
  if (!is_one_lane || has_parts || !device.capacity_bytes) return demand;
  const std::size_t lingering_bytes =
      detail::product(*device.capacity_bytes, 2);  // The least mirror costs twice its room.
  demand.mirror_bytes = std::min(
      demand.mirror_bytes,
      sum({peak_of_live_temporaries(graph, plan), lingering_bytes, unnamed_mirror_bytes(graph, devices)}));
  return demand;
}

// A spilled value keeps its place on the disk while it has a mirror again, so the budget saves no room there.
Demand within(Demand demand, const ContextOptions& options) {
  const std::size_t budget_bytes = options.mirror_budget_bytes;
  if (!options.spill_folder.empty() && sum({demand.mirror_bytes, demand.file_mirror_bytes}) > budget_bytes) {
    demand.spill_bytes = std::min(demand.mirror_bytes, options.spill_budget_bytes);
  }
  demand.mirror_bytes = std::min(demand.mirror_bytes, budget_bytes);
  demand.file_mirror_bytes = std::min(demand.file_mirror_bytes, budget_bytes - demand.mirror_bytes);
  return demand;
}

}  // namespace sluice::share
