// The linear system A x = b that the tutorial solves, and its kernels. A is cut into panels of whole rows,
// and b is all ones.
#pragma once

#include <algorithm>
#include <cmath>
#include <sluice/graph.hpp>
#include <sluice/host.hpp>
#include <vector>

inline constexpr std::size_t n = 2048;
inline constexpr std::size_t panels = 16;
inline constexpr std::size_t panel_rows = n / panels;
inline constexpr std::size_t panel_bytes = panel_rows * n * sizeof(double);
inline constexpr std::size_t vector_bytes = n * sizeof(double);
inline constexpr std::size_t piece_bytes = panel_rows * sizeof(double);
inline constexpr double diagonal = 100;

// Each row adds up to 110, so each unknown is 1/110.
inline std::vector<double> make_panel(std::size_t panel) {
  std::vector<double> rows(panel_rows * n, 10.0 / (n - 1));
  for (std::size_t row = 0; row < panel_rows; ++row) rows[row * n + panel * panel_rows + row] = diagonal;
  return rows;
}

// Kahan's sum, which carries each rounding error into the next term.
inline double dot(const double* a, const double* b) {
  double sum = 0;
  double lost = 0;
  for (std::size_t i = 0; i < n; ++i) {
    const double term = a[i] * b[i] - lost;
    lost = (sum + term) - sum - term;
    sum += term;
  }
  return sum;
}

// The flows are a panel of A, x, and the panel's piece of y = A x.
inline void multiply(const sluice::Launch& on) {
  sluice::host_launch(on.stream(), [a = on.data<double>(0), x = on.data<double>(1), y = on.data<double>(2)] {
    for (std::size_t row = 0; row < panel_rows; ++row) y[row] = dot(a + row * n, x);
  });
}

// Jacobi's step. The flows are y, x, and the largest error in y.
inline void correct(const sluice::Launch& on) {
  sluice::host_launch(on.stream(),
                      [y = on.data<double>(0), x = on.data<double>(1), error = on.data<double>(2)] {
                        *error = 0;
                        for (std::size_t row = 0; row < n; ++row) {
                          x[row] += (1 - y[row]) / diagonal;
                          *error = std::max(*error, std::abs(1 - y[row]));
                        }
                      });
}
