// Keeps the multiples of 100 among 4 million numbers. Each output might be as long as its input, and takes
// only the room that it fills.
#include <algorithm>
#include <cstdio>
#include <numeric>
#include <sluice/host.hpp>
#include <sluice/sluice.hpp>
#include <vector>

int main() try {
  constexpr std::size_t chunks = 64;
  constexpr std::size_t chunk_count = 65536;
  constexpr std::size_t chunk_bytes = chunk_count * sizeof(int);
  const auto is_wanted = [](int number) { return number % 100 == 0; };
  std::vector<int> numbers(chunks * chunk_count);
  std::iota(numbers.begin(), numbers.end(), 0);

  sluice::Context context;
  const sluice::Place gpu =
      context.add_device(sluice::host_device(), {.capacity_bytes = (chunks + 4) * chunk_bytes});
  const sluice::Data all = context.wrap(std::as_const(numbers).data(), chunks * chunk_bytes);
  std::vector<sluice::Data> outputs;
  for (std::size_t chunk = 0; chunk < chunks; ++chunk) {
    const sluice::Data input = context.part(all, {chunk * chunk_bytes, chunk_bytes});
    const sluice::Data& output = outputs.emplace_back(context.temporary(chunk_bytes));
    sluice::Grant grant = context
                              .acquire_blocking(gpu, {read(input).next_use(sluice::never), write(output)},
                                                {.arrival = sluice::Arrival::landed})
                              .value();
    // On a card this is a kernel, and the host waits for its count.
    const int* end =
        std::copy_if(grant.data<int>(0), grant.data<int>(0) + chunk_count, grant.data<int>(1), is_wanted);
    grant.shrink(1, static_cast<std::size_t>(end - grant.data<int>(1)) * sizeof(int)).check();
    grant.release_now();
  }
  const std::size_t room_bytes = context.usage(gpu).owned_bytes;

  std::vector<int> kept;
  std::size_t filled_bytes = 0;
  for (const sluice::Data& output : outputs) {
    const sluice::Grant grant = context.acquire_blocking(sluice::Context::host(), {read(output)}).value();
    kept.insert(kept.end(), grant.data<int>(0), grant.data<int>(0) + grant.size_bytes(0) / sizeof(int));
    filled_bytes += sluice::footprint(output.size_bytes());
  }
  const std::size_t stored_bytes = context.counters(gpu).stored_bytes;
  std::printf("outputs of up to %zu bytes took %zu on the device, and %zu were copied\n",
              chunks * chunk_bytes, room_bytes, stored_bytes);
  std::erase_if(numbers, [&](int number) { return !is_wanted(number); });
  const bool is_right =
      kept == numbers && room_bytes == filled_bytes && stored_bytes == kept.size() * sizeof(int);
  std::puts(is_right ? "the result is right" : "the result is wrong");
  return is_right ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
