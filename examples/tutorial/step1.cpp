// One task, which takes the cube roots of a vector on a device.
#include <cmath>
#include <cstdio>
#include <fstream>
#include <sluice/graph.hpp>
#include <sluice/host.hpp>
#include <span>
#include <vector>

int main() {
  std::vector<double> numbers(1'000'000, 74'088);
  sluice::Context context({.journal_entries = 1000});
  context.add_device(sluice::host_device(), {.capacity_bytes = 16 * sluice::MiB});
  const sluice::Data vector = context.wrap(numbers.data(), numbers.size() * sizeof(double));

  sluice::graph::Sequence tasks(context);
  tasks.insert({update(vector)}, [](const sluice::Launch& on) {
    sluice::host_launch(on.stream(), [cells = std::span(on.data<double>(0), 1'000'000)] {
      for (double& cell : cells) cell = std::cbrt(cell);
    });
  });
  tasks.wait().check();
  context.flush_blocking(vector).check();

  std::printf("the answer is %g\n", numbers.back());
  std::ofstream("step1.json") << context.report(sluice::Report::timeline);
}
