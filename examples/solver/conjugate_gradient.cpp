// Solves A x = b by conjugate gradients, on a device with room for nine tenths of A. The host reads the
// residual after each iteration to decide whether to go on, so the program could not be recorded as a graph.
// Its dot products are reductions.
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

double dot(const double* a, const double* b, std::size_t length = n) {
  return std::inner_product(a, a + length, b, 0.0);
}

// A number that tasks add into.
sluice::Data new_sum(sluice::Context& context) {
  const auto start = [](const sluice::Launch& on) {
    sluice::host_launch(on.stream(), [sum = on.data<double>(0)] { *sum = 0; });
  };
  const auto merge = [](const sluice::Launch& on) {
    sluice::host_launch(on.stream(),
                        [sum = on.data<double>(0), more = on.data<double>(1)] { *sum += *more; });
  };
  sluice::Data sum = context.temporary(sizeof(double));
  context.set_reduction(sum, {start, merge});
  return sum;
}

std::vector<double*> addresses(const sluice::Launch& on, std::size_t count) {
  std::vector<double*> flows;
  while (flows.size() < count) flows.push_back(on.data<double>(flows.size()));
  return flows;
}

// One panel of q = A p, and its share of p·q. The flows are A, p, q and that sum.
sluice::Body multiply(std::size_t panel) {
  return [panel](const sluice::Launch& on) {
    sluice::host_launch(on.stream(), [panel, at = addresses(on, 4)] {
      for (std::size_t row = 0; row < panel_rows; ++row) at[2][row] = dot(at[0] + row * n, at[1]);
      *at[3] += dot(at[1] + panel * panel_rows, at[2], panel_rows);
    });
  };
}

// One panel's step along p, and its share of the new r·r. The flows are p, q, p·q, x, r and that sum.
sluice::Body descend(std::size_t panel, double squared) {
  return [panel, squared](const sluice::Launch& on) {
    sluice::host_launch(on.stream(), [panel, squared, at = addresses(on, 6)] {
      const double step = squared / *at[2];
      for (std::size_t row = 0; row < panel_rows; ++row) {
        at[3][row] += step * at[0][panel * panel_rows + row];
        at[4][row] -= step * at[1][row];
      }
      *at[5] += dot(at[4], at[4], panel_rows);
    });
  };
}

// The next direction. The flows are p, and then the panels of r.
sluice::Body turn(double ratio) {
  return [ratio](const sluice::Launch& on) {
    sluice::host_launch(on.stream(), [ratio, at = addresses(on, 1 + panels)] {
      for (std::size_t i = 0; i < n; ++i) {
        at[0][i] = at[1 + i / panel_rows][i % panel_rows] + ratio * at[0][i];
      }
    });
  };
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
  const sluice::Data p = context.wrap(p_home.data(), n * sizeof(double), "p");
  std::vector<sluice::Data> matrix;
  std::vector<sluice::Data> x;
  std::vector<sluice::Data> r;
  std::vector<sluice::Data> q;
  std::vector<sluice::Flow> p_from_r = {update(p)};
  constexpr std::size_t piece_bytes = panel_rows * sizeof(double);
  for (std::size_t row = 0; row < n; row += panel_rows) {
    matrix.push_back(context.wrap(&a[row * n], n * piece_bytes));
    x.push_back(context.wrap(&solution.x[row], piece_bytes));
    p_from_r.push_back(read(r.emplace_back(context.wrap(&r_home[row], piece_bytes))));
    q.push_back(context.temporary(piece_bytes));
  }

  sluice::graph::Sequence tasks(context, {.policy = policy});
  for (double squared = dot(b.data(), b.data()); std::sqrt(squared) > tolerance; ++solution.iterations) {
    const sluice::Data pq = new_sum(context);
    const sluice::Data rr = new_sum(context);
    for (std::size_t i = 0; i < panels; ++i) {
      tasks.insert({read(matrix[i]), read(p), write(q[i]), add(pq)}, multiply(i));
    }
    for (std::size_t i = 0; i < panels; ++i) {
      tasks.insert({read(p), read(q[i]), read(pq), update(x[i]), update(r[i]), add(rr)}, descend(i, squared));
    }
    const double before = squared;
    squared = *tasks.acquire_blocking(sluice::Context::host(), {read(rr)})->data<double>(0);
    tasks.insert(p_from_r, turn(squared / before));
  }
  tasks.wait().check();
  for (const sluice::Data& piece : x) context.flush_blocking(piece).check();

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

  bool is_right = true;
  for (const Solution* each : {&planned, &plain}) {
    for (std::size_t row = 0; row < n; ++row) {
      is_right = is_right && std::abs(dot(&a[row * n], each->x.data()) - b[row]) < 10 * tolerance;
    }
  }
  std::printf("%d iterations moved %.0f MB, which is %.2f of plain LRU's %.0f MB; the result is %s\n",
              planned.iterations, planned.moved_bytes / 1e6, planned.moved_bytes / plain.moved_bytes,
              plain.moved_bytes / 1e6, is_right ? "right" : "WRONG");
  return is_right ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
