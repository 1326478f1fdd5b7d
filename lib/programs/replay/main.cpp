// sluice-replay: runs a trace through the public API, and says what that moved.
#include <nlohmann/json.hpp>

#include "common/command_line.hpp"
#include "replay/sweep.hpp"

namespace sluice::tools {
namespace {

struct Flags {
  std::string path;
  ReplaySettings settings;
  std::optional<graph::Policy> policy = graph::Policy::reorder;  // None means a stream.
  std::size_t window = graph::SequenceOptions{}.window;
  std::uint64_t seed = 0;
  bool json = false;
  bool counters = false;
  bool sweep = false;
  std::string dot_path;
  std::string timeline_path;
};

void describe(CLI::App& app, Flags& flags) {
  ReplaySettings& settings = flags.settings;
  app.add_option("TRACE", flags.path, "A trace file, or - for standard input")->required();
  const CLI::Option* backend = add_backend(app, settings.backend, "Where it runs (default: host)");
  app.add_option("--devices", settings.devices, "How many devices (default: 1)")->check(CLI::Range(1, 64));
  CLI::Option* capacity = add_card_size(app, "--capacity", settings.capacity_bytes,
                                        "The room on each device (default: enough for all the data)");
  add_host_memory(app, settings.host);
  CLI::Option* policy = add_policy(app, flags.policy);
  const CLI::Option* window = app.add_option("--window", flags.window,
                                             "stream only: how many tasks may be unfinished (default: 16384)")
                                  ->check(CLI::Range(std::int64_t{1}, std::int64_t{1} << 28U));
  CLI::Option* verify = app.add_flag("--verify", settings.verify, "Check every byte that each task reads");
  const CLI::Option* rate = app.add_option("--link-gbps", settings.link_gbps,
                                           "sim only: gigabytes a second (default: 50, or the machine's)")
                                ->check(CLI::Range(1e-6, 1e9));
  const CLI::Option* machine = add_machine(app, settings.machine);
  const CLI::Option* seed = app.add_option("--seed", flags.seed, "sim only: add reproducible random delays")
                                ->check(CLI::NonNegativeNumber);
  app.add_flag("--json", flags.json, "Print one JSON object in place of the table");
  CLI::Option* dot = app.add_option("--dot", flags.dot_path, "Also write the plan to this file, for Graphviz")
                         ->type_name("FILE");
  CLI::Option* timeline = add_timeline(app, flags.timeline_path);
  CLI::Option* counters =
      app.add_flag("--counters", flags.counters, "Also print every counter of each device")
          ->excludes("--json");
  app.add_flag("--sweep", flags.sweep,
               "Simulate each policy at a range of capacities, and print the bytes moved and the time")
      ->excludes(capacity, policy, verify, dot, timeline, counters, "--host-memory", "--spill");
  app.callback([&flags, backend, rate, machine, seed, window, dot] {
    if (flags.policy && window->count() > 0) {
      throw CLI::ValidationError("--window", "it needs --policy stream");
    }
    if (!flags.policy && dot->count() > 0) {
      throw CLI::ValidationError("--dot", "a stream has no one plan to draw");
    }
    flags.settings.policy = flags.policy.value_or(graph::Policy::reorder);
    if (!flags.policy) flags.settings.window = flags.window;
    if (flags.sweep && backend->count() > 0 && flags.settings.backend != Kind::sim) {
      throw CLI::ValidationError("--sweep", "it only runs on --backend sim");
    }
    if (flags.sweep) flags.settings.backend = Kind::sim;
    flags.settings.timeline = !flags.timeline_path.empty();
    if (seed->count() > 0) flags.settings.seed = flags.seed;
    for (const CLI::Option* option : {rate, machine, seed}) {
      require_simulator(*option, flags.settings.backend);
    }
  });
}

void print_json(const ReplayReport& report) {
  const Counters& counters = report.counters;
  nlohmann::ordered_json object = {{"tasks", report.tasks},
                                   {"loaded_bytes", counters.loaded_bytes},
                                   {"stored_bytes", counters.stored_bytes},
                                   {"peer_bytes", counters.peer_bytes},
                                   {"evictions", counters.evictions},
                                   {"parks", counters.parks},
                                   {"wakeups", counters.wakeups},
                                   {"futile_wakeups", counters.futile_wakeups},
                                   {"wall_seconds", report.wall_seconds}};
  if (report.simulated_seconds) object["simulated_seconds"] = *report.simulated_seconds;
  object["plan_seconds"] = report.plan_seconds;
  object["host_peak_bytes"] = report.host.peak_mirror_bytes;
  object["disk_read_bytes"] = report.host.disk_read_bytes;
  object["disk_written_bytes"] = report.host.disk_written_bytes;
  fmt::print("{}\n", object.dump());
}

void print_table(const ReplayReport& report, const ReplaySettings& settings) {
  const Counters& counters = report.counters;
  const auto row = [](std::string_view name, const auto& value) { fmt::print("{:<17}{}\n", name, value); };
  const auto bytes = [](std::size_t count) {
    return fmt::format("{} ({} bytes)", format_size(count), count);
  };
  row("devices", fmt::format("{} x {}, {} each", settings.devices, to_string(settings.backend),
                             format_size(report.capacity_bytes)));
  row("tasks", report.tasks);
  row("loaded", bytes(counters.loaded_bytes));
  row("stored", bytes(counters.stored_bytes));
  row("between devices", bytes(counters.peer_bytes));
  row("mirrors at most", bytes(report.host.peak_mirror_bytes));
  if (!settings.host.spill_folder.empty()) {
    row("read from disk", bytes(report.host.disk_read_bytes));
    row("written to disk", bytes(report.host.disk_written_bytes));
  }
  row("evictions", counters.evictions);
  row("parks", counters.parks);
  row("wake-ups", fmt::format("{}, of which {} futile", counters.wakeups, counters.futile_wakeups));
  row("planning", fmt::format("{:.3f} s", report.plan_seconds));
  row("wall time", fmt::format("{:.3f} s", report.wall_seconds));
  if (report.simulated_seconds) row("simulated time", fmt::format("{:.6f} s", *report.simulated_seconds));
  if (settings.verify) row("values", "all right");
}

void print_sweep_json(const std::vector<SweepPoint>& points) {
  const auto rows_of = [&](auto figures) {
    auto rows = nlohmann::ordered_json::array();
    for (const SweepPoint& point : points) {
      nlohmann::ordered_json row = {{"capacity_bytes", point.capacity_bytes}};
      for (std::size_t policy = 0; policy < swept_policies.size(); ++policy) {
        row[swept_policies[policy].second] = (point.*figures)[policy];
      }
      rows.push_back(std::move(row));
    }
    return rows;
  };
  const nlohmann::ordered_json object = {{"moved_bytes", rows_of(&SweepPoint::moved_bytes)},
                                         {"simulated_seconds", rows_of(&SweepPoint::seconds)}};
  fmt::print("{}\n", object.dump());
}

void print_sweep_table(const std::vector<SweepPoint>& points) {
  fmt::print("{:>10}", "capacity");
  for (const auto& [policy, name] : swept_policies) fmt::print("  {:>21}", name);
  for (const SweepPoint& point : points) {
    fmt::print("\n{:>10}", format_size(point.capacity_bytes));
    for (std::size_t policy = 0; policy < swept_policies.size(); ++policy) {
      fmt::print("  {:>10} {:>8.3g} s", format_size(point.moved_bytes[policy]), point.seconds[policy]);
    }
  }
  fmt::print("\n");
}

int run(const Flags& flags) {
  Trace trace = load_trace(flags.path);
  if (!trace.warning.empty()) print_message("sluice-replay", "warning: " + trace.warning);
  if (flags.sweep) {
    (flags.json ? print_sweep_json : print_sweep_table)(sweep(trace, flags.settings));
    return 0;
  }
  const ReplayReport report = replay(trace, flags.settings);
  if (!flags.dot_path.empty()) write_file(flags.dot_path, graph::to_dot(trace.graph, report.plan));
  if (flags.settings.timeline) write_file(flags.timeline_path, report.timeline);
  if (flags.json) {
    print_json(report);
  } else {
    print_table(report, flags.settings);
  }
  if (flags.counters) fmt::print("\n{}", report.counters_table);
  return 0;
}

}  // namespace
}  // namespace sluice::tools

int main(int argc, char** argv) {
  using namespace sluice::tools;
  Flags flags;
  return run_program(
      "sluice-replay", "Runs a trace through sluice, and says what that moved.", argc, argv,
      [&](CLI::App& app) { describe(app, flags); }, [&] { return run(flags); });
}
