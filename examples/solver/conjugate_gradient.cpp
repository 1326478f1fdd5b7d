// Solves A x = b by conjugate gradients, on a device with room for nine tenths of A. The host reads the
// residual after each iteration to decide whether to go on, so the program could not be recorded as a graph.
#include <algorithm>
#include <cmath>
#include <cstdio>
#include <exception>
#include <numeric>
#include <sluice/graph.hpp>
#include <sluice/host.hpp>
#include <vector>

namespace {

using Vector = std::vector<double>;

constexpr std::size_t n = 1200;
constexpr std::size_t panel_rows = 12;
constexpr std::size_t panels = n / panel_rows;
constexpr double tolerance = 1e-9;

double dot(const double* a, const double* b) { return std::inner_product(a, a + n, b, 0.0); }

// One panel of q = A p.
void multiply(const sluice::Launch& on) {
  sluice::host_launch(on.stream(),
                      [a = on.data<const double>(0), p = on.data<const double>(1), q = on.data<double>(2)] {
                        for (std::size_t row = 0; row < panel_rows; ++row) q[row] = dot(a + row * n, p);
                      });
}

// The rest of an iteration. Its flows are x, r, p and the squared residual, and then the panels of q.
void advance(const sluice::Launch& on) {
  std::vector<double*> flows;
  while (flows.size() < 4 + panels) flows.push_back(on.data<double>(flows.size()));
  sluice::host_launch(on.stream(), [flows] {
    double* x = flows[0];
    double* r = flows[1];
    double* p = flows[2];
    Vector q(n);
    for (std::size_t i = 0; i < n; ++i) q[i] = flows[4 + i / panel_rows][i % panel_rows];
    const double before = dot(r, r);
    const double step = before / dot(p, q.data());
    for (std::size_t i = 0; i < n; ++i) {
      x[i] += step * p[i];
      r[i] -= step * q[i];
    }
    const double after = *flows[3] = dot(r, r);
    for (std::size_t i = 0; i < n; ++i) p[i] = r[i] + after / before * p[i];
  });
}

struct Solution {
  Vector x = Vector(n);
  int iterations = 0;
  double moved_bytes = 0;
};

Solution solve(const Vector& a, const Vector& b, sluice::graph::Policy policy) {
  Solution solution;
  Vector r_home = b;
  Vector p_home = b;
  sluice::Context context;
  const sluice::Place device =
      context.add_device(sluice::host_device(), {.capacity_bytes = a.size() * sizeof(double) / 10 * 9});
  const sluice::Data x = context.wrap(solution.x.data(), n * sizeof(double), "x");
  const sluice::Data r = context.wrap(r_home.data(), n * sizeof(double), "r");
  const sluice::Data p = context.wrap(p_home.data(), n * sizeof(double), "p");
  const sluice::Data residual = context.temporary(sizeof(double), "residual");
  std::vector<sluice::Data> matrix;
  std::vector<sluice::Data> q;
  std::vector<sluice::Flow> everything = {update(x), update(r), update(p), write(residual)};
  for (std::size_t panel = 0; panel < panels; ++panel) {
    matrix.push_back(context.wrap(&a[panel * panel_rows * n], panel_rows * n * sizeof(double)));
    everything.push_back(read(q.emplace_back(context.temporary(panel_rows * sizeof(double)))));
  }

  sluice::graph::Sequence tasks(context, {.policy = policy});
  for (double squared = 1; std::sqrt(squared) > tolerance; ++solution.iterations) {
    for (std::size_t i = 0; i < panels; ++i) tasks.insert({read(matrix[i]), read(p), write(q[i])}, multiply);
    tasks.insert(everything, advance);
    squared = *tasks.acquire_blocking(sluice::Context::host(), {read(residual)})->data<double>(0);
  }
  tasks.wait().check();
  context.flush_blocking(x).check();

  const sluice::Counters counters = context.counters(device);
  solution.moved_bytes = static_cast<double>(counters.loaded_bytes + counters.stored_bytes);
  return solution;
}

}  // namespace

int main() try {
  Vector a;
  Vector b;
  for (int row = 0; row < static_cast<int>(n); ++row) {
    for (int column = 0; column < static_cast<int>(n); ++column) {
      a.push_back(std::pow(0.6, std::min(std::abs(row - column), 200)));
    }
    b.push_back(std::sin(0.01 * row * row));
  }
  const Solution planned = solve(a, b, sluice::graph::Policy::reorder);
  const Solution plain = solve(a, b, sluice::graph::Policy::lru);

  bool is_right = planned.x == plain.x;
  for (std::size_t row = 0; row < n; ++row) {
    is_right = is_right && std::abs(dot(&a[row * n], planned.x.data()) - b[row]) < 10 * tolerance;
  }
  std::printf("%d iterations moved %.0f MB, which is %.2f of plain LRU's %.0f MB; the result is %s\n",
              planned.iterations, planned.moved_bytes / 1e6, planned.moved_bytes / plain.moved_bytes,
              plain.moved_bytes / 1e6, is_right ? "right" : "WRONG");
  return is_right ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
