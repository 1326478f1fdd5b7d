// A task that waits for room which the program itself holds, and the report that says so.
#include <chrono>
#include <cstdio>
#include <sluice/sluice.hpp>

int main() {
  sluice::Context context;
  const sluice::Place gpu = context.add_device(sluice::host_device(), {.capacity_bytes = 4 * sluice::MiB});
  const sluice::Data cache = context.temporary(3 * sluice::MiB, "cache");
  const sluice::Data image = context.temporary(2 * sluice::MiB, "image");

  sluice::Grant held = context.acquire_blocking(gpu, {write(cache)}, {.name = "fill cache"}).value();
  context.submit(gpu, {write(image)}, [](const sluice::Launch&) {}, {}, {.name = "render"});
  if (!context.wait_idle(std::chrono::milliseconds(100))) {
    if (const auto stall = context.stall_report()) std::puts(stall->what());
  }

  held.release_now();
  context.wait_idle().check();
  std::puts("with the grant released, it ran");
}
