// Keeps 64 MiB of a forward pass for the backward pass, with 8 MiB of device and 16 MiB of host.
#include <algorithm>
#include <cstdio>
#include <exception>
#include <sluice/graph.hpp>
#include <sluice/host.hpp>
#include <vector>

constexpr int steps = 64;
constexpr std::size_t cells = sluice::MiB / sizeof(int);

int main(int argc, char** argv) try {
  long total = 0;
  sluice::Context context(
      {.mirror_budget_bytes = 16 * sluice::MiB, .spill_folder = argc > 1 ? argv[1] : "."});
  context.add_device(sluice::host_device(), {.capacity_bytes = 8 * sluice::MiB});
  const sluice::Data sum = context.wrap(&total, sizeof total, "sum");
  const auto forward = [](int step) {
    return [step](const sluice::Launch& on) {
      sluice::host_launch(on.stream(), [step, made = on.data<int>(0)] { std::fill_n(made, cells, step); });
    };
  };
  const auto backward = [](const sluice::Launch& on) {
    sluice::host_launch(on.stream(),
                        [kept = on.data<int>(0), into = on.data<long>(1)] { *into += kept[cells - 1]; });
  };

  sluice::graph::Sequence tasks(context);
  std::vector<sluice::Data> saved;
  for (int step = 1; step <= steps; ++step) {
    saved.push_back(context.temporary(sluice::MiB, "saved"));
    tasks.insert({write(saved.back()), update(sum)}, forward(step));
  }
  for (; !saved.empty(); saved.pop_back()) tasks.insert({read(saved.back()), update(sum)}, backward);
  tasks.wait().check();
  context.flush_blocking(sum).check();

  const sluice::HostUsage host = context.host_usage();
  std::printf("the sum is %ld; the host held at most %zu MiB, and %zu MiB went to the disk\n", total,
              host.peak_mirror_bytes / sluice::MiB, host.disk_written_bytes / sluice::MiB);
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
