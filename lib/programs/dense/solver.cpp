#include "dense/solver.hpp"

#include "measure/stopwatch.hpp"

namespace sluice::dense {
namespace {

// Only the ratio of the two rates matters: it tells the compiler how much room to leave for overlap.
Rates rates_for(const Settings& settings) {
  return settings.rates.value_or(settings.backend == tools::Kind::cuda ? Rates{55e12, 50e9}
                                                                       : Rates{40e9, 10e9});
}

std::size_t host_budget_for(const Settings& settings) {
  if (settings.matrix_folder.empty()) return SIZE_MAX;
  const std::size_t triangle_bytes = sizeof(double) * settings.n * settings.n / 2;
  return settings.host_bytes.value_or(triangle_bytes / 8);
}

}  // namespace

Solver::Solver(const Algorithm& algorithm, const Settings& settings)
    : hardware_(settings.backend),
      problem_(settings.n, settings.tile, rates_for(settings).flops_per_second),
      host_budget_bytes_(host_budget_for(settings)),
      context_({.mirror_budget_bytes = host_budget_bytes_,
                .journal_entries = settings.keeps_journal ? tools::journal_entries : 0}),
      kernels_(make_kernels(settings.backend)) {
  std::vector<std::unique_ptr<Backend>> backends;  // A missing card is reported before the matrix is made.
  for (std::size_t index = 0; index < settings.devices; ++index) backends.push_back(hardware_.device(index));
  if (settings.matrix_folder.empty()) {
    algorithm.record(problem_, *kernels_);
  } else {
    algorithm.record_in_file(problem_, *kernels_, settings.matrix_folder);
  }
  const std::size_t to_factor_bytes =
      problem_.tile_bytes() + footprint(problem_.graph.tasks.front().workspace_bytes);
  const std::size_t quarter_bytes =
      std::max({problem_.data_bytes() / 4 / settings.devices, 3 * problem_.tile_bytes(), to_factor_bytes});
  for (auto& backend : backends) {
    context_.add_device(std::move(backend),
                        {.capacity_bytes = settings.capacity_bytes.value_or(quarter_bytes)});
  }
  machine_ = graph::machine_of(context_);
  machine_.link_bytes_per_second = rates_for(settings).link_bytes_per_second;
  plan_seconds_ = tools::seconds_for(
      [&] { plan_ = graph::compile(problem_.graph, machine_, {.policy = settings.policy}); });
  data_ = problem_.wrap(context_);
}

double Solver::run(std::function<void(std::size_t)> on_progress) {
  return tools::seconds_for([&] {
    graph::run(context_, problem_.graph, plan_, data_, {.on_progress = std::move(on_progress)}).check();
  });
}

}  // namespace sluice::dense
