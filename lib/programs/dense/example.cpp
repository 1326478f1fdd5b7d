// The command line and the report that the two examples share.
#include "dense/example.hpp"

#include <unistd.h>

#include <cmath>

#include "common/command_line.hpp"
#include "dense/solver.hpp"

namespace sluice::dense {
namespace {

using tools::format_size;

struct Flags {
  Settings settings;
  std::optional<tools::Kind> backend;
  std::optional<int> n;
  std::optional<int> tile;
  std::string timeline_path;
  std::string trace_path;
};

void describe_flags(CLI::App& app, const Algorithm& algorithm, Flags& flags) {
  Settings& settings = flags.settings;
  tools::add_backend(app, flags.backend,
                     "Where it runs (default: cuda if there is such a GPU, and otherwise host)");
  app.add_option("-n,--size", flags.n, "The matrix's side (default: what suits the GPU, or else 4096)")
      ->check(CLI::Range(1, 1 << 20));
  app.add_option("-t,--tile", flags.tile, "A tile's side (default: what suits the GPU, or else 256)")
      ->check(CLI::Range(1, 1 << 20));
  app.add_option("--devices", settings.devices, "How many devices (default: 1)")->check(CLI::Range(1, 64));
  tools::add_card_size(app, "--capacity", settings.capacity_bytes,
                       "The room on each device (default: a quarter of the data in all)");
  tools::add_policy(app, settings.policy);
  tools::add_timeline(app, flags.timeline_path);
  app.add_option("--record", flags.trace_path, "Also write the tasks to this file, for sluice-replay")
      ->type_name("FILE");
  if (!algorithm.record_in_file) return;
  app.add_option("--matrix-in", settings.matrix_folder,
                 "Keep the matrix in a file in this folder, and not in memory")
      ->type_name("DIR")
      ->check(CLI::ExistingDirectory.description(""));
  tools::add_size(app, "--host-memory", settings.host_bytes,
                  "The most host memory for its tiles (default: an eighth)")
      ->needs("--matrix-in");
}

// On a GPU the run should last a few seconds, and a quarter of the data must fit.
void choose_shape(const Algorithm& algorithm, Flags& flags) {
  Settings& settings = flags.settings;
  Shape shape{flags.n.value_or(settings.n), flags.tile.value_or(settings.tile)};
  if (has_own_memory(settings.backend) && !(flags.n && flags.tile)) {
    const Trial trial = try_device(settings.backend);
    const std::size_t data_bytes = std::min(host_room_bytes(), 3 * trial.free_bytes * settings.devices);
    shape = fit(algorithm, trial, {.seconds = 5, .data_bytes = data_bytes, .n = flags.n, .tile = flags.tile});
    settings.rates = trial.rates;
  }
  settings.n = shape.n;
  settings.tile = shape.tile;
}

void check_size(const Settings& settings, int matrices) {
  constexpr int most_tiles_a_side = 200;
  if (settings.n > std::int64_t{settings.tile} * most_tiles_a_side) {
    throw Error(Code::invalid_argument,
                fmt::format("that is over {} tiles a side; raise --tile", most_tiles_a_side));
  }
  if (!settings.matrix_folder.empty()) return;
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
  settings.backend =
      flags.backend.value_or(tools::is_present(tools::Kind::cuda) ? tools::Kind::cuda : tools::Kind::host);
  settings.keeps_journal = !flags.timeline_path.empty() || !flags.trace_path.empty();
  choose_shape(example.algorithm, flags);
  check_size(settings, example.algorithm.matrices);
  Solver solver(example.algorithm, settings);
  const Problem& problem = solver.problem();
  const auto row = [](std::string_view name, const std::string& value) {
    fmt::print("{:<10}{}\n", name, value);
  };
  const bool fell_back = !flags.backend && settings.backend == tools::Kind::host;
  row("device",
      fmt::format("{} x {}{}", settings.devices, solver.context().backend(Place::device(0)).info().name,
                  fell_back ? " (no CUDA GPU was found)" : ""));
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
  const double all_seconds = solver.plan_seconds() + seconds;
  row("time", fmt::format("{:.3f} s to plan, and {:.3f} s to run", solver.plan_seconds(), seconds));
  row("speed", fmt::format("{:.1f} GFLOP/s with planning, and {:.1f} without",
                           problem.flops / all_seconds / 1e9, problem.flops / seconds / 1e9));
  row("moved", fmt::format("{} ({} in, {} out, {} between devices)", format_size(moved_bytes),
                           format_size(moved.loaded_bytes), format_size(moved.stored_bytes),
                           format_size(moved.peer_bytes)));
  if (problem.file) {
    const HostUsage host = solver.context().host_usage();
    row("file",
        fmt::format(
            "{} read and {} written, through {} of host memory, which is 1/{:.1f} of the data",
            format_size(host.disk_read_bytes), format_size(host.disk_written_bytes),
            format_size(solver.host_budget_bytes()),
            static_cast<double>(problem.data_bytes()) / static_cast<double>(solver.host_budget_bytes())));
  }
  row("with LRU", fmt::format("{} in program order, {:.1f} times as much", format_size(lru_bytes),
                              static_cast<double>(lru_bytes) / static_cast<double>(moved_bytes)));
  row("residual", fmt::format("{:.1e} ({})", residual, is_accurate(residual) ? "ok" : "WRONG"));
  if (!flags.timeline_path.empty()) {
    tools::write_file(flags.timeline_path, solver.context().report(Report::timeline));
  }
  if (!flags.trace_path.empty()) tools::write_file(flags.trace_path, solver.context().report(Report::trace));
  return is_accurate(residual) ? 0 : tools::exit_fault;
}

}  // namespace

int run_example(const Example& example, int argc, char** argv) noexcept {
  Flags flags;
  return tools::run_program(
      example.name, example.about, argc, argv,
      [&](CLI::App& app) { describe_flags(app, example.algorithm, flags); },
      [&] { return solve_and_report(example, flags); });
}

}  // namespace sluice::dense
