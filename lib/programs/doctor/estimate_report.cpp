#include "doctor/estimate_report.hpp"

#include <fmt/format.h>

#include "common/quantities.hpp"
#include "sluice/share.hpp"

namespace sluice::doctor {
namespace {

// An output that changes its size needs the old one too, unless it is overwritten.
std::size_t bytes_during(const graph::Task& task, const graph::Access& access, std::size_t now_bytes) {
  const auto next = std::ranges::find(task.sizes, access.data, &graph::NewSize::data);
  if (next == task.sizes.end()) return now_bytes;
  return access.mode == Mode::write ? next->size_bytes : std::max(now_bytes, next->size_bytes);
}

// A datum is alive from the first task that uses it, or any part of it, to the last.
std::size_t peak_of_live_data(const graph::Graph& graph) {
  const auto whole_of = [&](const auto& use) { return static_cast<std::size_t>(graph.whole_of(use.data)); };
  std::vector<std::size_t> uses_left(graph.data.size());
  for (const graph::Task& task : graph.tasks) {
    for (const graph::Access& access : task.accesses) ++uses_left[whole_of(access)];
  }
  std::vector<std::size_t> room_bytes(graph.data.size());
  std::size_t bytes = 0;
  std::size_t peak = 0;
  const auto resize = [&](std::size_t whole, std::size_t size_bytes) {
    bytes -= std::min(bytes, std::exchange(room_bytes[whole], footprint(size_bytes)));
    bytes = std::min(bytes + room_bytes[whole], SIZE_MAX / 2);
  };
  for (const graph::Task& task : graph.tasks) {
    for (const graph::Access& access : task.accesses) {
      const std::size_t whole = whole_of(access);
      const std::size_t now_bytes = room_bytes[whole] > 0 ? room_bytes[whole] : graph.data[whole].size_bytes;
      resize(whole, bytes_during(task, access, now_bytes));
    }
    peak = std::max(peak, bytes + (task.workspace_bytes > 0 ? footprint(task.workspace_bytes) : 0));
    for (const graph::NewSize& next : task.sizes) resize(whole_of(next), next.size_bytes);
    for (const graph::Access& access : task.accesses) {
      if (--uses_left[whole_of(access)] == 0) bytes -= std::min(bytes, room_bytes[whole_of(access)]);
    }
  }
  return peak;
}

}  // namespace

Estimate estimate_of(const tools::Trace& trace, std::optional<std::size_t> capacity_bytes,
                     std::size_t devices) {
  share::Demand demand = share::estimate(trace.graph, {}, devices);
  const std::size_t least_bytes = demand.device.least_capacity_bytes;
  const std::size_t peak_bytes = peak_of_live_data(trace.graph);
  demand.device.capacity_bytes = capacity_bytes.value_or(std::max(least_bytes, peak_bytes));
  check(demand, {}).check();
  return {least_bytes,         peak_bytes,        demand.device_bytes(),
          demand.host_bytes(), demand.home_bytes, demand.mirror_bytes};
}

std::string estimate_table(const Estimate& estimate) {
  std::string text;
  const auto row = [&](std::string_view name, std::size_t bytes, const std::string& meaning) {
    text += fmt::format("{:<12}{:>16}  {}\n", name, tools::format_card_size(bytes), meaning);
  };
  row("least pool", estimate.least_pool_bytes, "holds the largest task");
  row("peak data", estimate.peak_data_bytes, "are alive at once, in the trace's order");
  row("each device", estimate.device_bytes, "for the pool");
  row("host", estimate.host_bytes,
      fmt::format("at most, with {} of homes and {} of mirrors", tools::format_card_size(estimate.home_bytes),
                  tools::format_card_size(estimate.mirror_bytes)));
  return text;
}

tools::Json estimate_json(const Estimate& estimate) {
  return {{"least_pool_bytes", estimate.least_pool_bytes},
          {"peak_data_bytes", estimate.peak_data_bytes},
          {"device_bytes", estimate.device_bytes},
          {"host_bytes", estimate.host_bytes},
          {"home_bytes", estimate.home_bytes},
          {"mirror_bytes", estimate.mirror_bytes}};
}

}  // namespace sluice::doctor
