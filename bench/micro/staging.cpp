// How fast pageable memory passes through the staging buffer, with a link that takes no time.
#include <cstring>

#include "micro/busy_neighbours.hpp"
#include "micro/free_backend.hpp"
#include "micro/suites.hpp"

namespace sluice::bench {
namespace {

class UnreachingBackend final : public FreeBackend {
 public:
  [[nodiscard]] BackendInfo info() const override { return {.name = "unreaching"}; }
  bool reaches(const void* /*host*/, std::size_t /*size_bytes*/) override { return false; }
};

void staging(benchmark::State& state) {
  constexpr std::size_t tile_bytes = 16 * MiB;
  constexpr std::size_t count = 16;
  const tools::Pages homes(count * tile_bytes);
  std::memset(homes.data(), 1, homes.size());
  Context context;
  const Place device = context.add_device(
      std::make_unique<UnreachingBackend>(),
      {.capacity_bytes = homes.size() / 4, .staging_threads = static_cast<std::size_t>(state.range(0))});
  std::vector<Data> tiles;
  while (tiles.size() < count) {
    tiles.push_back(context.wrap(homes.data() + tiles.size() * tile_bytes, tile_bytes));
  }
  for ([[maybe_unused]] auto iteration : state) {
    for (const Data& tile : tiles) context.submit(device, {read(tile)}, [](const Launch&) {});
    context.wait_idle().check();
  }
  state.SetBytesProcessed(static_cast<std::int64_t>(context.counters(device).staged_bytes));
}

}  // namespace

void register_staging() {
  add("staging/threads", staging)->Arg(1)->Arg(2)->Arg(6)->UseRealTime()->Unit(benchmark::kMillisecond);
  add("crowded/staging/threads", beside_busy_neighbours, staging)
      ->Arg(2)
      ->UseRealTime()
      ->Unit(benchmark::kMillisecond);
}

}  // namespace sluice::bench
