#include <array>
#include <cstdio>
#include <sluice/sluice.hpp>
#include <vector>

int main() {
  std::vector<std::array<int, 1024>> tiles(8);  // Eight tiles of 4 KiB,
  sluice::Context context;                      // and a device with room for two.
  const auto device = context.add_device(sluice::host_device(), {.capacity_bytes = 8 * sluice::KiB});

  std::vector<sluice::Data> data;
  for (auto& tile : tiles) data.push_back(context.wrap(tile.data(), sizeof tile));

  for (int round = 0; round < 3; ++round) {
    for (const sluice::Data& tile : data) {
      context.submit(device, {update(tile)}, [](const sluice::Launch& on) {
        sluice::host_launch(on.stream(), [cells = on.data<int>(0)] { ++cells[0]; });
      });
    }
    context.wait_idle().check();
  }

  const auto view = context.acquire_blocking(sluice::Context::host(), {read(data[7])});
  std::printf("the last tile was updated %d times\n", view->data<int>(0)[0]);
}
