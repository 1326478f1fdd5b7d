// Lends three quarters of its device memory to somebody else for a while, and loses no value.
#include <cstdio>
#include <sluice/sluice.hpp>
#include <vector>

int main() {
  sluice::Context context;
  const sluice::Place gpu = context.add_device(sluice::host_device(), {.capacity_bytes = 64 * sluice::MiB});
  std::vector<sluice::Data> results;
  for (int number = 1; number <= 64; ++number) {
    results.push_back(context.temporary(sluice::MiB));
    context.submit(gpu, {write(results.back())}, [number](const sluice::Launch& on) {
      sluice::host_launch(on.stream(), [number, first = on.data<int>(0)] { *first = number; });
    });
  }
  context.wait_idle().check();
  const auto show = [&](const char* when) {
    std::printf("%s: a pool of %zu MiB, and %zu MiB on the host\n", when,
                context.usage(gpu).capacity_bytes / sluice::MiB,
                context.host_usage().mirror_bytes / sluice::MiB);
  };

  show("before");
  context.limit_pool_blocking(gpu, 16 * sluice::MiB).check();
  show("lent");
  context.limit_pool_blocking(gpu, SIZE_MAX).check();
  show("after");

  int sum = 0;
  for (const sluice::Data& result : results) {
    sum += *context.acquire_blocking(sluice::Context::host(), {read(result)})->data<int>(0);
  }
  std::printf("the results add up to %d\n", sum);
}
