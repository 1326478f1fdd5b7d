#pragma once

#include "dense/problem.hpp"

namespace sluice::dense {

struct Outcome {
  double flops;
  double seconds;
  double residual;
};

// The whole problem as one call of the vendor's library, on data that are already on the device. Throws
// Error.
Outcome solve_resident(const Algorithm& algorithm, tools::Kind kind, int n);

}  // namespace sluice::dense
