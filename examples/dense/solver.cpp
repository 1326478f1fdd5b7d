#include "dense/solver.hpp"

#include <chrono>

namespace sluice::dense {
namespace {

// Only the ratio of the two rates matters: it tells the compiler how much room to leave for overlap.
struct Rates {
  double flops_per_second;
  double link_bytes_per_second;
};
Rates typical_rates(tools::Kind kind) {
  return kind == tools::Kind::cuda ? Rates{55e12, 50e9} : Rates{40e9, 10e9};
}

}  // namespace

Solver::Solver(Recorder record, const Settings& settings)
    : hardware_(settings.backend),
      problem_(settings.n, settings.tile, typical_rates(settings.backend).flops_per_second),
      context_({.journal_entries = settings.keeps_journal ? tools::journal_entries : 0}),
      kernels_(make_kernels(settings.backend)) {
  std::vector<std::unique_ptr<Backend>> backends;  // A missing card is reported before the matrix is made.
  for (std::size_t index = 0; index < settings.devices; ++index) backends.push_back(hardware_.device(index));
  record(problem_, *kernels_);
  const std::size_t quarter_bytes =
      std::max(problem_.data_bytes() / 4 / settings.devices, 3 * problem_.tile_bytes());
  for (auto& backend : backends) {
    context_.add_device(std::move(backend),
                        {.capacity_bytes = settings.capacity_bytes.value_or(quarter_bytes)});
  }
  machine_ = graph::machine_of(context_);
  machine_.link_bytes_per_second = typical_rates(settings.backend).link_bytes_per_second;
  plan_ = graph::compile(problem_.graph, machine_, {.policy = settings.policy});
  data_ = problem_.wrap(context_);
}

double Solver::run(std::function<void(std::size_t)> on_progress) {
  const auto start = std::chrono::steady_clock::now();
  graph::run(context_, problem_.graph, plan_, data_, {.on_progress = std::move(on_progress)}).check();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

}  // namespace sluice::dense
