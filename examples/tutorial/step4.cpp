// Solves the same system with A in a file, since the host has room for only a quarter of it.
#include <filesystem>
#include <fstream>

#include "solve.hpp"

int main() {
  std::ofstream file("step4.matrix", std::ios::binary);
  for (std::size_t i = 0; i < panels; ++i) {
    file.write(reinterpret_cast<const char*>(make_panel(i).data()), panel_bytes);
  }
  file.close();
  std::vector<double> x_home(n);

  sluice::Context context({.mirror_budget_bytes = 8 * sluice::MiB, .journal_entries = 10'000});
  context.add_device(sluice::host_device({.compute_streams = 1}), {.capacity_bytes = 17 * sluice::MiB});
  std::vector<sluice::Data> a;
  for (std::size_t i = 0; i < panels; ++i) {
    a.push_back(
        context.wrap_file("step4.matrix", i * panel_bytes, panel_bytes, sluice::FileAccess::read_only, "A"));
  }

  solve(context, a, context.wrap(x_home.data(), vector_bytes, "x"));

  const sluice::HostUsage host = context.host_usage();
  std::printf("x ends with 1/%.0f, and %zu MiB came from the file, through %zu MiB of host memory\n",
              1 / x_home.back(), host.disk_read_bytes / sluice::MiB, host.peak_mirror_bytes / sluice::MiB);
  std::ofstream("step4.json") << context.report(sluice::Report::timeline);
  std::filesystem::remove("step4.matrix");
}
