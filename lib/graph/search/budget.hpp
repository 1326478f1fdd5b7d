#pragma once

#include "graph/program.hpp"

namespace sluice::graph::detail {

// Small enough to rehearse whatever is in doubt.
inline bool is_small(const Program& program) noexcept { return program.tasks() < 1000; }

// The processor time that a search may take. It is reckoned from counts and never read from a clock, so the
// same graph always gets the same plan.
class Budget {
 public:
  explicit Budget(const Program& program);

  // What things cost, in seconds.
  [[nodiscard]] double modelling() const noexcept { return modelling_; }
  [[nodiscard]] double rehearsal() const noexcept { return rehearsal_; }
  [[nodiscard]] static double ordering(double steps) noexcept;

  void spend(double seconds) noexcept { left_ -= seconds; }
  [[nodiscard]] double left() const noexcept { return left_; }
  [[nodiscard]] bool has(double seconds) const noexcept { return seconds <= left_; }
  // Whether there is that much left, and it could pay for itself in one run.
  [[nodiscard]] bool affords(double seconds, double possible_saving) const noexcept;

 private:
  double modelling_;
  double rehearsal_;
  double left_;
};

}  // namespace sluice::graph::detail
