#include "replay/replay.hpp"

#include <fmt/format.h>

#include <chrono>
#include <ctime>

#include "common/text.hpp"
#include "replay/line_reader.hpp"
#include "replay/streaming.hpp"
#include "replay/verifier.hpp"
#include "sluice/share.hpp"

namespace sluice::tools {
namespace {

using Seconds = std::chrono::duration<double>;

// A task goes to the host only if the trace says so.
void give_bodies(graph::Graph& graph, Hardware& hardware, std::optional<Verifier>& verifier) {
  for (std::size_t index = 0; index < graph.tasks.size(); ++index) {
    graph::Task& task = graph.tasks[index];
    const bool on_host = task.place && task.place->is_host();
    (on_host ? task.host_body : task.device_body) = [&hardware, &verifier, index,
                                                     cost = task.cost](const Launch& on) {
      if (hardware.simulator() && on.stream().handle) Simulator::launch(on.stream(), cost);
      if (verifier) verifier->run(index, on);
    };
  }
}

void make_parts(Context& context, const graph::Graph& graph, std::vector<Data>& data) {
  for (std::size_t index = 0; index < data.size(); ++index) {
    const graph::Datum& part = graph.data[index];
    if (!part.whole) continue;
    Data& whole = data[static_cast<std::size_t>(*part.whole)];
    if (!whole) whole = context.temporary(graph[*part.whole].size_bytes, graph[*part.whole].name);
    data[index] = context.part(whole, part.box, part.name);
  }
}

// A temporary that is added into needs its handle from the start.
void give_reductions(Context& context, const graph::Graph& graph, std::vector<Data>& data,
                     std::optional<Verifier>& verifier) {
  for (const graph::Task& task : graph.tasks) {
    for (const graph::Access& access : task.accesses) {
      Data& sum = data[static_cast<std::size_t>(access.data)];
      if (access.mode != Mode::add || sum.has_reduction()) continue;
      const std::size_t size_bytes = graph[access.data].size_bytes;
      if (!sum) sum = context.temporary(size_bytes, graph[access.data].name);
      const auto start = [&verifier, size_bytes](const Launch& on) {
        if (verifier) verifier->start(on, size_bytes);
      };
      const auto merge = [&verifier, size_bytes](const Launch& on) {
        if (verifier) verifier->merge(on, size_bytes);
      };
      context.set_reduction(sum, {start, merge, start, merge});
    }
  }
}

graph::Plan compile(const Trace& trace, const graph::Machine& machine, graph::Policy policy) {
  try {
    return graph::compile(trace.graph, machine, {.policy = policy});
  } catch (const graph::TaskError& error) {
    std::string cause = error.what();
    const std::string whole_name = "'" + error.task() + "'";
    if (const std::size_t at = cause.find(whole_name); at != std::string::npos) {
      cause.replace(at, whole_name.size(), quote(error.task()));
    }
    if (error.code() == Code::too_large) {
      cause +=
          "; " + check(share::estimate(trace.graph, {.capacity_bytes = machine.capacity_bytes.front()}), {})
                     .message();
    }
    throw line_error(trace.line_of_task[static_cast<std::size_t>(error.task_id())], cause, error.code());
  }
}

// A simulator that holds no bytes needs no memory, and the host back end's pools are the host's. OpenCL
// does not say what is free, so there only the host is checked.
share::Supply supply_for(const ReplaySettings& settings, std::size_t device) {
  if (settings.backend == Kind::sim && !settings.verify) return {};
  if (settings.backend == Kind::cuda) return supply_of(share::Census().card(std::to_string(device)).value());
  share::Supply supply = share::host_supply();
  supply.is_one_memory = settings.backend != Kind::opencl;
  return supply;
}

// The mirrors are checked once there is a plan. A capacity that was asked for and is too small is left to the
// compiler, which can say on which line.
DeviceOptions admit_devices(Context& context, Hardware& hardware, const graph::Graph& graph,
                            const ReplaySettings& settings) {
  share::Demand demand = share::estimate(graph, {}, settings.devices);
  demand.mirror_bytes = 0;
  const std::size_t least_bytes = std::exchange(demand.device.least_capacity_bytes, 0);
  const std::size_t all_bytes = totals_of(graph).all_bytes;
  for (std::size_t index = 0; index < settings.devices; ++index) {
    std::unique_ptr<Backend> backend = hardware.device(index);
    const std::size_t most_bytes = hardware.simulator() ? all_bytes : backend->available_bytes() / 10 * 9;
    demand.device.capacity_bytes =
        settings.capacity_bytes.value_or(std::max(least_bytes, std::min(all_bytes, most_bytes)));
    if (!settings.capacity_bytes) demand.device.least_capacity_bytes = least_bytes;
    if (settings.intercept) backend = settings.intercept(std::move(backend));
    share::admit(context, std::move(backend), demand, supply_for(settings, index));
  }
  return demand.device;
}

}  // namespace

Totals totals_of(const graph::Graph& graph) {
  Totals totals;
  for (const graph::Datum& datum : graph.data) {
    const std::size_t room_bytes = footprint(datum.size_bytes);
    totals.all_bytes = std::min(totals.all_bytes + room_bytes, SIZE_MAX / 2);
    totals.home_bytes =
        std::min(totals.home_bytes + (datum.temporary || datum.whole ? 0 : room_bytes), SIZE_MAX / 2);
  }
  // Beside the data, a task may have a workspace, and each sum a partial, with one more that it is merged
  // with.
  std::vector<bool> is_sum(graph.data.size());
  std::size_t workspace_bytes = 0;
  for (const graph::Task& task : graph.tasks) {
    workspace_bytes = std::max(workspace_bytes, footprint(task.workspace_bytes));
    for (const graph::NewSize& size : task.sizes) {
      totals.all_bytes = std::min(totals.all_bytes + footprint(size.size_bytes), SIZE_MAX / 2);
    }
    for (const graph::Access& access : task.accesses) {
      if (access.mode != Mode::add || is_sum[static_cast<std::size_t>(access.data)]) continue;
      is_sum[static_cast<std::size_t>(access.data)] = true;
      totals.all_bytes =
          std::min(totals.all_bytes + 2 * footprint(graph[access.data].size_bytes), SIZE_MAX / 2);
    }
  }
  totals.all_bytes += workspace_bytes;
  return totals;
}

ReplayReport replay(Trace& trace, const ReplaySettings& settings) {
  const graph::Graph& graph = trace.graph;
  const Totals totals = totals_of(graph);
  const bool simulated = settings.backend == Kind::sim;
  SimulatorOptions simulation = SimulatorOptions::of(settings.machine);
  if (settings.link_gbps) simulation.link_bytes_per_second = *settings.link_gbps * 1e9;
  simulation.seed = settings.seed;
  simulation.holds_bytes = settings.verify;
  Hardware hardware(settings.backend, simulation);
  std::optional<Pages> home_pages;  // Outlives the context.
  std::optional<Verifier> verifier;
  give_bodies(trace.graph, hardware, verifier);

  ReplayReport report;
  report.tasks = graph.tasks.size();
  const ContextOptions context_options =
      settings.host.applied_to({.progress = simulated ? Progress::poll : Progress::thread,
                                .journal_entries = settings.timeline ? journal_entries : 0});
  Context context(context_options);
  const DeviceOptions options = admit_devices(context, hardware, graph, settings);
  report.capacity_bytes = context.usage(Place::device(0)).capacity_bytes;
  graph::Machine machine = graph::machine_of(context);
  machine.link_bytes_per_second = simulation.link_bytes_per_second;
  const std::clock_t plan_start = std::clock();
  // A trace that is to be streamed is compiled too, so that its faults are found by line and at the start.
  report.plan = compile(trace, machine, settings.window ? graph::Policy::lru : settings.policy);
  report.plan_seconds = static_cast<double>(std::clock() - plan_start) / CLOCKS_PER_SEC;

  share::Supply left = supply_for(settings, 0);
  left.device_bytes.reset();  // The pools have been taken.
  if (!simulated || settings.verify) left.spill_bytes = share::free_bytes_in(settings.host.spill_folder);
  check(within(share::estimate(graph, report.plan, options, settings.devices), context_options), left)
      .check();
  const Pages& homes = home_pages.emplace(totals.home_bytes);
  if (settings.verify) verifier.emplace(trace, hardware, settings.devices).pin(context);
  static_cast<void>(context.pin(homes.data(), homes.size()));  // What cannot be pinned is staged.
  std::vector<Data> data(graph.data.size());
  const auto for_each_home = [&](auto visit) {
    std::byte* home = homes.data();
    for (std::size_t index = 0; index < graph.data.size(); ++index) {
      if (!graph.data[index].temporary && !graph.data[index].whole) {
        visit(index, std::exchange(home, home + footprint(graph.data[index].size_bytes)));
      }
    }
  };
  for_each_home([&](std::size_t index, std::byte* home) {
    if (verifier) verifier->fill_first_value(index, home);
    data[index] = context.wrap(home, graph.data[index].size_bytes, graph.data[index].name);
  });

  make_parts(context, graph, data);
  give_reductions(context, graph, data, verifier);

  const auto wall_start = std::chrono::steady_clock::now();
  const std::chrono::nanoseconds simulated_start =
      simulated ? hardware.simulator()->now() : std::chrono::nanoseconds{};
  Status outcome;
  if (settings.window) {
    graph::Sequence tasks(context, {.window = *settings.window,
                                    .policy = settings.policy,
                                    .link_bytes_per_second = machine.link_bytes_per_second,
                                    .simulator = hardware.simulator()});
    outcome = stream(context, tasks, graph, std::move(data));
    report.plan_seconds = Seconds(tasks.planning_time()).count();
  } else {
    outcome = graph::run(context, graph, report.plan, data, {.simulator = hardware.simulator()});
  }
  report.wall_seconds = Seconds(std::chrono::steady_clock::now() - wall_start).count();
  if (simulated) report.simulated_seconds = Seconds(hardware.simulator()->now() - simulated_start).count();
  if (outcome.code() == Code::out_of_host_memory) {
    throw Error(outcome.code(), outcome.message() + "; see --host-memory and --spill");
  }
  if (!outcome) throw Error(Code::task_failed, outcome.message());
  context.wait_idle().check();
  report.counters = total_counters(context);
  report.host = context.host_usage();
  if (settings.timeline) report.timeline = context.report(Report::timeline);
  report.counters_table = context.report(Report::counters_table);

  if (verifier) {
    for_each_home([&](std::size_t index, const std::byte* home) { verifier->check_last_value(index, home); });
    if (const std::optional<std::string> complaint = verifier->complaint()) {
      throw Error(Code::task_failed, *complaint);
    }
  }
  return report;
}

}  // namespace sluice::tools
