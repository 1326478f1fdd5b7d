// sluice-stress: puts devices under memory pressure from many threads, and checks every value.
#include <cstdlib>

#include "common/command_line.hpp"
#include "stress/stress.hpp"

namespace sluice::tools {
namespace {

constexpr int exit_hang = 3;

struct Flags {
  StressSettings settings;
  bool allow_faults = false;
};

void describe(CLI::App& app, Flags& flags) {
  StressSettings& settings = flags.settings;
  constexpr std::chrono::milliseconds least{1};
  add_backend(app, settings.backend, "Where it runs (default: host)");
  const CLI::Option* machine = add_machine(app, settings.machine);
  app.add_option("--devices", settings.devices, "How many devices (default: 1)")->check(CLI::Range(1, 64));
  app.add_option("--threads", settings.threads, "How many threads submit (default: 4)")
      ->check(CLI::Range(1, 256));
  const CLI::Option* duration =
      add_duration(app, "--duration,--seconds", settings.seconds,
                   "How long to run (default: 10s, unless --tasks is given)", least);
  const CLI::Option* tasks =
      app.add_option("--tasks", settings.tasks, "Stop after this many tasks")->check(CLI::PositiveNumber);
  app.add_option("--seed", settings.seed, "Chooses the sizes and the tasks (default: 1)")
      ->check(CLI::NonNegativeNumber);
  app.add_option("--data", settings.data, "How many data (default: 64)")->check(CLI::Range(1, 1 << 20));
  add_size(app, "--largest", settings.largest_bytes, "The largest datum (default: 64KiB)");
  add_card_size(app, "--capacity", settings.capacity_bytes,
                "The room on each device (default: a quarter of the data in all)");
  add_host_memory(app, settings.host);
  add_duration(app, "--watchdog", settings.watchdog_seconds,
               "The time with no task ending that counts as a hang (default: 30s)", least);
  app.add_flag("--allow-faults", flags.allow_faults,
               "Pass even if sluice reports device faults, as long as no value is wrong");
  app.callback([&settings, machine, duration, tasks] {
    require_simulator(*machine, settings.backend);
    if (tasks->count() > 0 && duration->count() == 0) settings.seconds = HUGE_VAL;
  });
}

int run(Flags flags) {
  const StressSettings& settings = flags.settings;
  if (settings.largest_bytes == 0 || settings.largest_bytes > 4 * GiB) {
    throw Error(Code::invalid_argument, "--largest must be from 1 byte to 4 GiB");
  }
  check_host_memory(settings.largest_bytes * (2 * settings.data + 24 * settings.threads),
                    "lower --largest, --data or --threads");
  flags.settings.on_hang = [&](const std::string& why) {
    fmt::print(stderr, "sluice-stress: HANG with seed {}: no task has ended for {} s, and {}\n",
               settings.seed, settings.watchdog_seconds, why);
    std::_Exit(exit_hang);
  };
  const StressReport report = stress(settings);
  const Counters& counters = report.counters;
  const auto row = [](std::string_view name, const std::string& value) {
    fmt::print("{:<14}{}\n", name, value);
  };
  row("run", fmt::format("{} x {}, {} threads, seed {}", settings.devices, to_string(settings.backend),
                         settings.threads, settings.seed));
  row("tasks", fmt::format("{} in {:.1f} s, with {} resizes", report.tasks, report.seconds, report.resizes));
  row("moved", fmt::format("{} in, {} out, {} between devices; {} staged", format_size(counters.loaded_bytes),
                           format_size(counters.stored_bytes), format_size(counters.peer_bytes),
                           format_size(counters.staged_bytes)));
  row("evictions", std::to_string(counters.evictions));
  row("host",
      fmt::format("{} mirrors evicted; {} read from disk, and {} written", report.host.evictions,
                  format_size(report.host.disk_read_bytes), format_size(report.host.disk_written_bytes)));
  row("write-backs",
      fmt::format("{}, of which {} superseded", counters.write_backs, counters.superseded_write_backs));
  row("wake-ups", fmt::format("{}, of which {} futile", counters.wakeups, counters.futile_wakeups));
  row("failed copies", std::to_string(counters.failed_copies));
  if (report.early_resident_bytes > 0) {
    row("memory",
        fmt::format("{} after a tenth of the run, {} at its end", format_size(report.early_resident_bytes),
                    format_size(report.final_resident_bytes)));
  }
  row("checked",
      fmt::format("{}, with {} wrong values", format_size(report.checked_bytes), report.wrong_values));
  for (const auto& [code, count] : report.failures) {
    row("failed tasks", fmt::format("{} with {}", count, to_string(code)));
  }
  if (!report.failures.empty()) row("first failure", report.first_failure);
  for (const std::string& fault : report.broken_invariants) row("broken", fault);

  // These would be sluice's own mistakes, and not the hardware's.
  const bool misjudged =
      report.failures.contains(Code::conflict) || report.failures.contains(Code::invalid_argument);
  const bool passed = report.wrong_values == 0 && report.broken_invariants.empty() && !misjudged &&
                      (flags.allow_faults || report.failures.empty());
  row("result", passed ? "passed" : "FAILED");
  return passed ? 0 : exit_fault;
}

}  // namespace
}  // namespace sluice::tools

int main(int argc, char** argv) {
  using namespace sluice::tools;
  Flags flags;
  return run_program(
      "sluice-stress", "Puts devices under memory pressure from many threads, and checks every value.", argc,
      argv, [&](CLI::App& app) { describe(app, flags); }, [&] { return run(flags); });
}
