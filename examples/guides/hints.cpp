// A loop over 20 tiles on a device with room for 16, with and without hints. It runs on the simulator, so its
// figures are the same everywhere.
#include <chrono>
#include <cstdio>
#include <sluice/simulator.hpp>
#include <sluice/sluice.hpp>
#include <vector>

namespace {

constexpr std::size_t tiles = 20;
constexpr std::size_t tile_bytes = 4 * sluice::MiB;
constexpr std::size_t rounds = 10;

void kernel(const sluice::Launch& on) {
  sluice::Simulator::launch(on.stream(), std::chrono::microseconds(40));
}

void run(const char* name, sluice::Eviction eviction, bool gives_hints) {
  std::vector<char> home(tiles * tile_bytes);
  sluice::Simulator simulator({.holds_bytes = false});
  sluice::Context context({.progress = sluice::Progress::poll});
  const sluice::Place device =
      context.add_device(simulator.add_device(), {.capacity_bytes = 16 * tile_bytes, .eviction = eviction});
  std::vector<sluice::Data> data;
  for (std::size_t i = 0; i < tiles; ++i) data.push_back(context.wrap(&home[i * tile_bytes], tile_bytes));

  for (sluice::Position position = 0; position < rounds * tiles; ++position) {
    sluice::Flow flow = read(data[position % tiles]);
    if (gives_hints) flow = flow.next_use(position + tiles);
    context.submit(device, {flow}, kernel, {}, {.position = position});
  }
  context.wait_idle().check();
  std::printf("%-10s %3zu loads in %4.1f ms\n", name, context.counters(device).misses,
              std::chrono::duration<double, std::milli>(simulator.now()).count());
}

}  // namespace

int main() {
  run("LRU", sluice::Eviction::lru, false);
  run("adaptive", sluice::Eviction::adaptive, false);
  run("next uses", sluice::Eviction::adaptive, true);
}
