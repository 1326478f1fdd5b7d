// Jacobi's method. It knows neither where the panels are nor how many of them fit.
#pragma once

#include <cstdio>

#include "system.hpp"

inline void solve(sluice::Context& context, const std::vector<sluice::Data>& a, const sluice::Data& x) {
  const sluice::Data y = context.temporary(vector_bytes, "y");
  const sluice::Data error = context.temporary(sizeof(double), "error");
  sluice::graph::Sequence tasks(context);
  int iterations = 0;
  for (double largest = 1; largest > 5e-7; ++iterations) {
    for (std::size_t i = 0; i < panels; ++i) {
      tasks.insert({read(a[i]), read(x), write(context.part(y, {i * piece_bytes, piece_bytes}))}, multiply);
    }
    tasks.insert({read(y), update(x), write(error)}, correct);
    largest = *tasks.acquire_blocking(sluice::Context::host(), {read(error)})->data<double>(0);
  }
  tasks.wait().check();
  context.flush_blocking(x).check();
  std::printf("%d iterations read %zu MiB of A\n", iterations,
              iterations * panels * panel_bytes / sluice::MiB);
}
