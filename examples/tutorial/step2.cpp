// y = A x, on a device with room for a quarter of A.
#include <cstdio>
#include <fstream>

#include "system.hpp"

int main() {
  std::vector<std::vector<double>> a_home;
  while (a_home.size() < panels) a_home.push_back(make_panel(a_home.size()));
  std::vector<double> x_home(n, 1);
  std::vector<double> y_home(n);

  sluice::Context context({.journal_entries = 10'000});
  const sluice::Place device =
      context.add_device(sluice::host_device({.compute_streams = 1}), {.capacity_bytes = 9 * sluice::MiB});
  const sluice::Data x = context.wrap(x_home.data(), vector_bytes, "x");
  const sluice::Data y = context.wrap(y_home.data(), vector_bytes, "y");
  std::vector<sluice::Data> a;
  for (auto& panel : a_home) a.push_back(context.wrap(panel.data(), panel_bytes, "A"));

  sluice::graph::Sequence tasks(context);
  for (std::size_t i = 0; i < panels; ++i) {
    const sluice::Data piece = context.part(y, {i * piece_bytes, piece_bytes});
    tasks.insert({read(a[i]), read(x), write(piece)}, multiply);
  }
  tasks.wait().check();
  context.flush_blocking(y).check();

  std::printf("y ends with %g, and %zu MiB were loaded\n", y_home.back(),
              context.counters(device).loaded_bytes / sluice::MiB);
  std::ofstream("step2.json") << context.report(sluice::Report::timeline);
}
