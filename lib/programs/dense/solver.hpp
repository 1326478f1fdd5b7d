#pragma once

#include <functional>
#include <optional>
#include <string>

#include "dense/fit.hpp"

namespace sluice::dense {

struct Settings {
  tools::Kind backend = tools::Kind::host;
  int n = 4096;
  int tile = 256;
  std::size_t devices = 1;
  // By default, the devices hold a quarter of the data in all.
  std::optional<std::size_t> capacity_bytes = {};
  graph::Policy policy = graph::Policy::reorder;
  bool keeps_journal = false;
  std::optional<Rates> rates = {};             // By default, typical ones for the back end.
  std::string matrix_folder = {};              // If it is set, the matrix is in a file there.
  std::optional<std::size_t> host_bytes = {};  // For the tiles of that file. By default, an eighth of them.
};

// A problem, the devices that it runs on, and its plan.
class Solver {
 public:
  // Throws Error.
  Solver(const Algorithm& algorithm, const Settings& settings);

  // Returns the seconds that it took, transfers both ways included. Throws Error.
  double run(std::function<void(std::size_t)> on_progress = {});

  [[nodiscard]] double plan_seconds() const noexcept { return plan_seconds_; }
  [[nodiscard]] std::size_t host_budget_bytes() const noexcept { return host_budget_bytes_; }
  [[nodiscard]] const Problem& problem() const noexcept { return problem_; }
  [[nodiscard]] const Context& context() const noexcept { return context_; }
  [[nodiscard]] const graph::Machine& machine() const noexcept { return machine_; }

 private:
  tools::Hardware hardware_;
  Problem problem_;
  std::size_t host_budget_bytes_;
  Context context_;
  std::unique_ptr<Kernels> kernels_;
  graph::Machine machine_;
  graph::Plan plan_;
  double plan_seconds_ = 0;
  std::vector<Data> data_;
};

}  // namespace sluice::dense
