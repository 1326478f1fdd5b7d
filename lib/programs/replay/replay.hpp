#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>

#include "common/hardware.hpp"
#include "replay/trace.hpp"

namespace sluice::tools {

struct ReplaySettings {
  Kind backend = Kind::host;
  std::size_t devices = 1;
  std::optional<std::size_t> capacity_bytes = {};  // By default, room for all the data, if the device has it.
  graph::Policy policy = graph::Policy::reorder;
  std::optional<std::size_t> window = {};  // If set, the tasks go one at a time into a Sequence.
  bool verify = false;
  bool timeline = false;
  SimulatedMachine machine = SimulatedMachine::ideal;
  std::optional<double> link_gbps = {};  // By default, the machine's.
  std::optional<std::uint64_t> seed = {};
  // Lets a test stand between sluice and a device.
  std::function<std::unique_ptr<Backend>(std::unique_ptr<Backend>)> intercept = {};
  HostLimits host = {};
};

struct ReplayReport {
  std::size_t tasks = 0;
  std::size_t capacity_bytes = 0;
  Counters counters;
  HostUsage host;
  std::string counters_table;
  std::string timeline;
  graph::Plan plan;
  double wall_seconds = 0;  // Of the run, without reading and compiling.
  double plan_seconds = 0;  // Of processor time.
  std::optional<double> simulated_seconds;
};

struct Totals {
  std::size_t all_bytes = 0;
  std::size_t home_bytes = 0;
};
Totals totals_of(const graph::Graph& graph);

// Gives the trace's tasks bodies, which are only good during this call, and runs them. Throws Error.
ReplayReport replay(Trace& trace, const ReplaySettings& settings);

}  // namespace sluice::tools
