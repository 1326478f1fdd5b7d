#include <array>
#include <cstdio>
#include <sluice/graph.hpp>
#include <sluice/host.hpp>
#include <vector>

int main() {
  std::vector<std::array<int, 1024>> tiles(8);  // Eight tiles of 4 KiB,
  sluice::Context context;                      // and a device with room for two.
  context.add_device(sluice::host_device(), {.capacity_bytes = 8 * sluice::KiB});
  std::vector<sluice::Data> data;
  for (auto& tile : tiles) data.push_back(context.wrap(tile.data(), sizeof tile));

  sluice::graph::Sequence tasks(context);
  for (int step = 0; step < 24; ++step) {
    tasks.insert({update(data[step % 8])}, [](const sluice::Launch& on) {
      sluice::host_launch(on.stream(), [cells = on.data<int>(0)] { ++cells[0]; });
    });
  }
  const auto view = tasks.acquire_blocking(sluice::Context::host(), {read(data[7])});
  std::printf("the last tile was updated %d times\n", view->data<int>(0)[0]);
}
