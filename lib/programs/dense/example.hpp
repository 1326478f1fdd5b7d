#pragma once

#include "dense/problem.hpp"

namespace sluice::dense {

struct Example {
  const char* name;
  const char* about;
  Algorithm algorithm;
};

// The whole of an example program: flags, run and report.
int run_example(const Example& example, int argc, char** argv) noexcept;

}  // namespace sluice::dense
