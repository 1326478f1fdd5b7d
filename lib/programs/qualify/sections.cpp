#include "qualify/sections.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <fstream>
#include <thread>

#include "common/quantities.hpp"
#include "common/text.hpp"
#include "dense/resident.hpp"
#include "dense/solver.hpp"
#include "measure/chain.hpp"
#include "measure/eviction.hpp"
#include "measure/link.hpp"
#include "qualify/contract.hpp"
#include "stress/stress.hpp"

#ifdef SLUICE_HAS_CUDA
#include "common/cuda_check.hpp"
#endif

namespace sluice::qualify {
namespace {

using tools::format_size;

// The targets are for a card, at full size.
std::string verdict(const Settings& settings, bool applies, double share, double target) {
  if (!applies || settings.small || settings.backend != tools::Kind::cuda) return {};
  return fmt::format("{:.2f}, {}", target, share >= target ? "met" : "missed");
}

void check_contract(const Settings& settings, Findings& findings) {
  for (const std::span<const Check> checks : {backend_checks(), context_checks()}) {
    for (const Check& check : checks) {
      Json& row = findings.rows.emplace_back(Json{{"check", check.name}, {"result", "passed"}});
      try {
        tools::Hardware hardware(settings.backend);
        check.run(hardware);
      } catch (const Error& error) {
        row["result"] = "FAILED";
        findings.problems.push_back(fmt::format("{}: {}", check.name, error.what()));
      }
    }
  }
}

void run_stress(const Settings& settings, Findings& findings) {
  const tools::StressReport report = tools::stress({.backend = settings.backend,
                                                    .largest_bytes = settings.small ? 16 * KiB : MiB,
                                                    .seconds = 15,
                                                    .tasks = settings.small ? 2000 : UINT64_MAX});
  findings.rows.push_back({{"tasks", report.tasks},
                           {"evictions", report.counters.evictions},
                           {"checked_bytes", report.checked_bytes},
                           {"wrong_values", report.wrong_values},
                           {"failed_copies", report.counters.failed_copies}});
  findings.problems = report.broken_invariants;
  if (report.wrong_values > 0) findings.problems.emplace_back("tasks saw wrong values");
  if (!report.failures.empty()) findings.problems.push_back(report.first_failure);
}

std::vector<std::size_t> tile_sizes(const Settings& settings) {
  if (settings.small) return {4 * KiB, MiB};
  return {4 * KiB, 64 * KiB, 256 * KiB, MiB, 4 * MiB, 16 * MiB, 64 * MiB};
}

void measure_link(const Settings& settings, Findings& findings) {
  const std::unique_ptr<Backend> backend = tools::Hardware(settings.backend).device(0);
  for (const std::size_t copy_bytes : tile_sizes(settings)) {
    const std::size_t count = settings.small ? 8 : std::min<std::size_t>(GiB / copy_bytes, 512);
    const auto rate = [&](std::initializer_list<Route> routes) {
      return tools::link_rate(*backend, routes, copy_bytes, count) / 1e9;
    };
    findings.rows.push_back({{"copy_bytes", copy_bytes},
                             {"upload_GBps", rate({Route::upload})},
                             {"download_GBps", rate({Route::download})},
                             {"both_GBps", rate({Route::upload, Route::download})}});
  }
}

void measure_eviction(const Settings& settings, Findings& findings) {
  constexpr double target = 0.90;
  const auto measure = [&](std::size_t tile_bytes, bool pageable) {
    for (const bool dirty : {false, true}) {
      double seconds_left = settings.small ? 0 : 0.3;
      const auto [rate, raw_rate] = tools::measure_eviction(
          {settings.backend, tile_bytes, dirty, pageable, settings.small ? MiB : 256 * MiB},
          [&](double seconds) { return (seconds_left -= seconds) > 0; });
      findings.rows.push_back(
          {{"tile_bytes", tile_bytes},
           {"victims", dirty ? "dirty" : "clean"},
           {"homes", pageable ? "pageable" : "pinned"},
           {"GBps", rate / 1e9},
           {"bare_copies_GBps", raw_rate / 1e9},
           {"share", rate / raw_rate},
           {"target", verdict(settings, !pageable && tile_bytes >= MiB, rate / raw_rate, target)}});
    }
  };
  for (const std::size_t tile_bytes : tile_sizes(settings)) measure(tile_bytes, false);
  measure(settings.small ? MiB : 16 * MiB, true);
}

// Each task has three tiles and an empty body, and an evicting one lacks one of them.
void measure_task_cost(const Settings& settings, Findings& findings) {
  constexpr std::size_t tile_bytes = 4 * KiB;
  const std::size_t tasks = settings.small ? 256 : 16384;
  tools::Hardware hardware(settings.backend);
  const tools::Pages homes((tasks + 2) * tile_bytes);
  Context context;
  const Place device = context.add_device(hardware.device(0), {.capacity_bytes = homes.size()});
  context.pin(homes.data(), homes.size()).check();
  std::vector<Data> tiles;
  while (tiles.size() < tasks + 2) {
    tiles.push_back(context.wrap(homes.data() + tiles.size() * tile_bytes, tile_bytes));
  }

  const auto measure = [&](const char* name, Mode mode) {
    const auto pass = [&] {
      for (std::size_t task = 0; task < tasks; ++task) {
        context.submit(device, {read(tiles[tasks]), read(tiles[tasks + 1]), Flow(tiles[task], mode)},
                       [](const Launch&) {});
      }
      context.wait_idle().check();
    };
    pass();
    const double seconds =
        std::min({tools::seconds_for(pass), tools::seconds_for(pass), tools::seconds_for(pass)});
    findings.rows.push_back({{"task", name}, {"microseconds", seconds * 1e6 / static_cast<double>(tasks)}});
  };
  measure("all resident", Mode::update);
  context.set_capacity_blocking(device, homes.size() / 4).check();
  measure("evicts a clean tile", Mode::read);
  measure("evicts a dirty tile", Mode::update);
  const double link_seconds = tools::seconds_per_link(
      context, device, tasks / 8, [&](const Launch& on) { hardware.fill(on.stream(), on.data(0), {}, 1); });
  findings.rows.push_back(
      {{"task", "a tiny fill, submitted when the last is done"}, {"microseconds", link_seconds * 1e6}});
}

// The data must fit the device whole, for the library that sluice is set beside.
void measure_dense(const dense::Algorithm& algorithm, const Settings& settings, Findings& findings) {
  constexpr double target = 0.95;
  constexpr int target_n = 49152;
  const dense::Trial trial = dense::try_device(settings.backend);
  dense::Limits limits{.seconds = 13,
                       .data_bytes = std::min(dense::host_room_bytes(), trial.free_bytes / 5 * 4)};
  if (settings.small) limits.n = 512;
  const dense::Shape shape = fit(algorithm, trial, limits);
  const auto out_of_core = [&](int n) {
    dense::Solver solver(algorithm,
                         {.backend = settings.backend, .n = n, .tile = shape.tile, .rates = trial.rates});
    const double seconds = solver.run();
    return std::pair(dense::Outcome{solver.problem().flops, seconds, solver.problem().residual()},
                     solver.plan_seconds());
  };
  out_of_core(std::min(shape.n, 3 * shape.tile));  // Loads the kernels.
  const auto [tiled, plan_seconds] = out_of_core(shape.n);
  const dense::Outcome resident = solve_resident(algorithm, settings.backend, shape.n);

  const auto add_row = [&](const char* name, const dense::Outcome& outcome, double seconds, bool has_target) {
    const double share = resident.seconds / seconds;
    findings.rows.push_back({{"run", name},
                             {"n", shape.n},
                             {"tile", &outcome == &resident ? shape.n : shape.tile},
                             {"seconds", seconds},
                             {"GFLOPs", outcome.flops / seconds / 1e9},
                             {"share", share},
                             {"target", verdict(settings, has_target && shape.n >= target_n, share, target)},
                             {"residual", outcome.residual}});
  };
  add_row("resident, in one library call", resident, resident.seconds, false);
  add_row("a quarter fits", tiled, tiled.seconds, true);
  add_row("a quarter fits, with planning", tiled, tiled.seconds + plan_seconds, true);
  if (!dense::is_accurate(tiled.residual)) findings.problems.emplace_back("the out-of-core result is wrong");
  if (!dense::is_accurate(resident.residual)) findings.problems.emplace_back("the resident result is wrong");
}

}  // namespace

std::span<const Section> sections() {
  static constexpr std::array all = {
      Section{"contract", "The contract", check_contract},
      Section{"stress", "Stress", run_stress},
      Section{"link", "The link", measure_link},
      Section{"eviction", "Eviction throughput", measure_eviction},
      Section{"task", "The cost of a task", measure_task_cost},
      Section{"cholesky", "Cholesky",
              [](const Settings& settings, Findings& findings) {
                measure_dense(dense::cholesky, settings, findings);
              }},
      Section{"gemm", "GEMM", [](const Settings& settings, Findings& findings) {
                measure_dense(dense::gemm, settings, findings);
              }}};
  return all;
}

void describe_machine(const Settings& settings, Findings& findings) {
  const std::unique_ptr<Backend> backend = tools::Hardware(settings.backend).device(0);
  Json facts = {{"card", backend->info().name}, {"free_memory", format_size(backend->available_bytes())}};
#ifdef SLUICE_HAS_CUDA
  if (settings.backend == tools::Kind::cuda) {
    std::string driver = "unknown";
    std::ifstream("/sys/module/nvidia/version") >> driver;
    facts["driver"] = driver;
    for (const auto& [key, ask] : {std::pair("driver_CUDA_version", &cudaDriverGetVersion),
                                   std::pair("runtime_CUDA_version", &cudaRuntimeGetVersion)}) {
      int version = 0;
      tools::check(ask(&version), key);
      facts[key] = fmt::format("{}.{}", version / 1000, version % 1000 / 10);
    }
  }
#endif
  facts["processor_threads"] = std::thread::hardware_concurrency();
  facts["sluice"] = SLUICE_VERSION;
  facts["sizes"] = settings.small ? "small, so the figures mean nothing" : "full";
  findings.rows.push_back(facts);
}

}  // namespace sluice::qualify
