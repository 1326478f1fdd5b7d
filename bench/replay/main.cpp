// sluice-replay: runs a trace through the public API, and says what that moved.
#include <filesystem>
#include <fstream>
#include <iostream>
#include <nlohmann/json.hpp>

#include "common/command_line.hpp"
#include "replay/replay.hpp"

namespace sluice::tools {
namespace {

struct Flags {
  std::string path;
  ReplaySettings settings;
  std::uint64_t seed = 0;
  bool json = false;
  std::string dot_path;
};

void describe(CLI::App& app, Flags& flags) {
  using graph::Policy;
  ReplaySettings& settings = flags.settings;
  app.add_option("TRACE", flags.path, "A trace file, or - for standard input")->required();
  add_backend(app, settings.backend, "Where it runs (default: host)");
  app.add_option("--devices", settings.devices, "How many devices (default: 1)")->check(CLI::Range(1, 64));
  add_size(app, "--capacity", settings.capacity_bytes,
           "The room on each device (default: enough for all the data)");
  add_choice<Policy, Policy>(
      app, "--policy", settings.policy,
      {{"lru", Policy::lru}, {"hints", Policy::hints}, {"reorder", Policy::reorder}},
      "Program order with no hints; with the compiler's; or its order too (the default)");
  app.add_flag("--verify", settings.verify, "Check every byte that each task reads");
  const CLI::Option* rate =
      app.add_option("--link-gbps", settings.link_gbps, "sim only: gigabytes a second (default: 50)")
          ->check(CLI::Range(1e-6, 1e9));
  const CLI::Option* seed = app.add_option("--seed", flags.seed, "sim only: add reproducible random delays")
                                ->check(CLI::NonNegativeNumber);
  app.add_flag("--json", flags.json, "Print one JSON object in place of the table");
  app.add_option("--dot", flags.dot_path, "Also write the plan to this file, for Graphviz")
      ->type_name("FILE");
  app.callback([&flags, rate, seed] {
    if (seed->count() > 0) flags.settings.seed = flags.seed;
    for (const CLI::Option* option : {rate, seed}) {
      if (option->count() == 0 || flags.settings.backend == Kind::sim) continue;
      throw CLI::ValidationError(option->get_name(), "it only applies to --backend sim");
    }
  });
}

Trace load(const std::string& path) {
  if (path == "-") return read_trace(std::cin);
  std::error_code ignored;
  if (std::filesystem::is_directory(path, ignored)) {
    throw Error(Code::invalid_argument, fmt::format("'{}' is a folder, and not a trace", path));
  }
  std::ifstream file(path, std::ios::binary);
  if (!file) {
    throw Error(Code::invalid_argument,
                fmt::format("'{}' cannot be opened: {}", path, std::generic_category().message(errno)));
  }
  return read_trace(file);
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
  row("evictions", counters.evictions);
  row("parks", counters.parks);
  row("wake-ups", fmt::format("{}, of which {} futile", counters.wakeups, counters.futile_wakeups));
  row("wall time", fmt::format("{:.3f} s", report.wall_seconds));
  if (report.simulated_seconds) row("simulated time", fmt::format("{:.6f} s", *report.simulated_seconds));
  if (settings.verify) row("values", "all right");
}

int run(const Flags& flags) {
  Trace trace = load(flags.path);
  const ReplayReport report = replay(trace, flags.settings);
  if (!flags.dot_path.empty() &&
      !(std::ofstream(flags.dot_path) << graph::to_dot(trace.graph, report.plan) << std::flush)) {
    throw Error(Code::invalid_argument, fmt::format("'{}' cannot be written: {}", flags.dot_path,
                                                    std::generic_category().message(errno)));
  }
  flags.json ? print_json(report) : print_table(report, flags.settings);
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
