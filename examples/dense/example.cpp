// The command line and the report that the two examples share.
#include "dense/example.hpp"

#include <unistd.h>

#include <cmath>

#include "common/command_line.hpp"
#include "dense/solver.hpp"

namespace sluice::dense {
namespace {

using tools::format_size;

constexpr double tolerance = 1e-12;

struct Flags {
  Settings settings;
  std::optional<tools::Kind> backend;
  std::string timeline_path;
  std::string trace_path;
};

void describe_flags(CLI::App& app, Flags& flags) {
  Settings& settings = flags.settings;
  tools::add_backend(app, flags.backend,
                     "Where it runs (default: cuda if there is a GPU, and otherwise host)");
  app.add_option("-n,--size", settings.n, "The matrix's side (default: 4096)")->check(CLI::Range(1, 1 << 20));
  app.add_option("-t,--tile", settings.tile, "A tile's side (default: 256)")->check(CLI::Range(1, 1 << 20));
  app.add_option("--devices", settings.devices, "How many devices (default: 1)")->check(CLI::Range(1, 64));
  tools::add_size(app, "--capacity", settings.capacity_bytes,
                  "The room on each device (default: a quarter of the data in all)");
  tools::add_policy(app, settings.policy);
  tools::add_timeline(app, flags.timeline_path);
  app.add_option("--record", flags.trace_path, "Also write the tasks to this file, for sluice-replay")
      ->type_name("FILE");
}

void check_size(const Settings& settings, int matrices) {
  constexpr int most_tiles_a_side = 200;
  if (settings.n > std::int64_t{settings.tile} * most_tiles_a_side) {
    throw Error(Code::invalid_argument,
                fmt::format("that is over {} tiles a side; raise --tile", most_tiles_a_side));
  }
  tools::check_host_memory(sizeof(double) * settings.n * settings.n * matrices, "lower --size");
}

// Draws only on a terminal, so that logs stay clean.
std::function<void(std::size_t)> progress_bar(std::size_t tasks) {
  if (isatty(STDERR_FILENO) == 0) return {};
  return [tasks, shown = SIZE_MAX](std::size_t ended) mutable {
    constexpr std::size_t width = 40;
    const std::size_t percent = 100 * ended / tasks;
    if (std::exchange(shown, percent) == percent) return;
    fmt::print(stderr, "\r[{:<{}}] {:3}%{}", std::string(width * ended / tasks, '#'), width, percent,
               ended == tasks ? "\r\033[K" : "");
  };
}

int solve_and_report(const Example& example, Flags flags) {
  Settings& settings = flags.settings;
  settings.backend = flags.backend.value_or(tools::has_cuda() ? tools::Kind::cuda : tools::Kind::host);
  settings.keeps_journal = !flags.timeline_path.empty() || !flags.trace_path.empty();
  check_size(settings, example.matrices);
  Solver solver(example.record, settings);
  const Problem& problem = solver.problem();
  const auto row = [](std::string_view name, const std::string& value) {
    fmt::print("{:<10}{}\n", name, value);
  };
  const bool fell_back = !flags.backend && settings.backend == tools::Kind::host;
  row("device",
      fmt::format("{} x {}{}", settings.devices, solver.context().backend(Place::device(0)).info().name,
                  fell_back ? " (no GPU was found)" : ""));
  row("problem",
      fmt::format("n = {}, in tiles of {}: {} tasks", settings.n, settings.tile, problem.graph.tasks.size()));
  row("memory", fmt::format("{} of data, and room for {} on each device", format_size(problem.data_bytes()),
                            format_size(solver.machine().capacity_bytes[0])));
  std::fflush(stdout);

  const double seconds = solver.run(progress_bar(problem.graph.tasks.size()));
  const Counters moved = tools::total_counters(solver.context());
  const std::uint64_t moved_bytes = moved.loaded_bytes + moved.stored_bytes + moved.peer_bytes;
  const std::uint64_t lru_bytes =
      graph::compile(problem.graph, solver.machine(), {.policy = graph::Policy::lru})
          .prediction.moved_bytes();
  const double residual = problem.residual();
  row("speed", fmt::format("{:.1f} GFLOP/s, in {:.3f} s", problem.flops / seconds / 1e9, seconds));
  row("moved", fmt::format("{} ({} in, {} out, {} between devices)", format_size(moved_bytes),
                           format_size(moved.loaded_bytes), format_size(moved.stored_bytes),
                           format_size(moved.peer_bytes)));
  row("with LRU", fmt::format("{} in program order, {:.1f} times as much", format_size(lru_bytes),
                              static_cast<double>(lru_bytes) / static_cast<double>(moved_bytes)));
  row("residual", fmt::format("{:.1e} ({})", residual, residual < tolerance ? "ok" : "WRONG"));
  if (!flags.timeline_path.empty()) {
    tools::write_file(flags.timeline_path, solver.context().report(Report::timeline));
  }
  if (!flags.trace_path.empty()) tools::write_file(flags.trace_path, solver.context().report(Report::trace));
  return residual < tolerance ? 0 : tools::exit_fault;
}

}  // namespace

int run_example(const Example& example, int argc, char** argv) noexcept {
  Flags flags;
  return tools::run_program(
      example.name, example.about, argc, argv, [&](CLI::App& app) { describe_flags(app, flags); },
      [&] { return solve_and_report(example, flags); });
}

}  // namespace sluice::dense
