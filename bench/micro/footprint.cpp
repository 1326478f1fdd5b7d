// What sluice costs while it does nothing: memory for each datum, and processor time.
#include <malloc.h>

#include <chrono>
#include <ctime>
#include <thread>

#include "micro/free_backend.hpp"
#include "micro/suites.hpp"

namespace sluice::bench {
namespace {

double heap_bytes() {
  const struct mallinfo2 heap = mallinfo2();
  return static_cast<double>(heap.uordblks + heap.hblkhd);
}

// What a context takes whatever data it has.
double heap_bytes_of_empty_context() {
  const double before = heap_bytes();
  const FreeRig rig(1, 1);
  return heap_bytes() - before;
}

// The caller's own handle is counted too.
void bookkeeping(benchmark::State& state, bool hinted) {
  constexpr std::size_t count = 65536;
  for ([[maybe_unused]] auto iteration : state) {
    const double fixed = heap_bytes_of_empty_context();
    const double before = heap_bytes();
    FreeRig rig(count, count);
    for (const Data& tile : rig.tiles) {
      rig.context.acquire_blocking(rig.device, {hinted ? read(tile).next_use(count) : read(tile)})
          ->release_now();
    }
    state.counters["bytes_per_datum"] = (heap_bytes() - before - fixed) / count;
    state.counters["bytes_per_context"] = fixed;
  }
}

void idle(benchmark::State& state) {
  constexpr std::chrono::duration<double> period(0.5);
  Context context;
  const Place device = context.add_device(host_device(), {.capacity_bytes = MiB});
  context.submit(device, {write(context.temporary(KiB))},
                 [](const Launch& on) { host_launch(on.stream(), [] {}); });
  context.wait_idle().check();
  for ([[maybe_unused]] auto iteration : state) {
    const std::clock_t before = std::clock();
    std::this_thread::sleep_for(period);
    state.counters["cpu_share"] =
        static_cast<double>(std::clock() - before) / CLOCKS_PER_SEC / period.count();
  }
}

}  // namespace

void register_footprint() {
  add("footprint/bookkeeping", bookkeeping, false)->Iterations(1)->Unit(benchmark::kMillisecond);
  add("footprint/bookkeeping_hinted", bookkeeping, true)->Iterations(1)->Unit(benchmark::kMillisecond);
  add("footprint/idle", idle)->Iterations(1)->Unit(benchmark::kMillisecond);
}

}  // namespace sluice::bench
