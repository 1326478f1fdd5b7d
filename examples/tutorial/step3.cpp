// Solves A x = b, on a device with room for three quarters of A.
#include <fstream>

#include "solve.hpp"

int main() {
  std::vector<std::vector<double>> a_home;
  while (a_home.size() < panels) a_home.push_back(make_panel(a_home.size()));
  std::vector<double> x_home(n);

  sluice::Context context({.journal_entries = 10'000});
  const sluice::Place device =
      context.add_device(sluice::host_device({.compute_streams = 1}), {.capacity_bytes = 25 * sluice::MiB});
  std::vector<sluice::Data> a;
  for (auto& panel : a_home) a.push_back(context.wrap(panel.data(), panel_bytes, "A"));

  solve(context, a, context.wrap(x_home.data(), vector_bytes, "x"));

  std::printf("x ends with 1/%.0f, and %zu MiB were loaded\n", 1 / x_home.back(),
              context.counters(device).loaded_bytes / sluice::MiB);
  std::ofstream("step3.json") << context.report(sluice::Report::timeline);
}
