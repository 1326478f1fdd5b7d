// How fast temporaries reach the disk and come back, beside plain calls on the same disk, with a link that
// takes no time. The folder is the system's one for temporary files.
#include <cstring>
#include <filesystem>

#include "common/scratch_file.hpp"
#include "micro/free_backend.hpp"
#include "micro/suites.hpp"

namespace sluice::bench {
namespace {

constexpr std::size_t spilled_bytes = 512 * MiB;
constexpr std::size_t tiles_on_host = 16;

// It moves nothing, but the disk must.
class UnmodelledBackend final : public FreeBackend {
 public:
  [[nodiscard]] BackendInfo info() const override { return {.name = "unmodelled"}; }
};

template <class Work>
double rate_of(Work work) {
  const Clock::time_point start = Clock::now();
  const auto bytes = static_cast<double>(work());
  return bytes / std::chrono::duration<double>(Clock::now() - start).count();
}

struct Rates {
  double writing = 0;
  double reading = 0;
};

// From as many buffers as sluice has mirrors, so that the processor's caches favour neither.
Rates plain_rates(const std::string& folder, std::size_t tile_bytes) {
  const tools::Pages tiles(tiles_on_host * tile_bytes);
  std::memset(tiles.data(), 1, tiles.size());
  const tools::ScratchFile file(folder);
  const auto pass = [&](auto move) {
    return rate_of([&] {
      for (std::size_t offset = 0; offset < spilled_bytes; offset += tile_bytes) {
        (file.*move)(offset, std::span(tiles.data() + offset % tiles.size(), tile_bytes));
      }
      return spilled_bytes;
    });
  };
  return {pass(&tools::ScratchFile::write), pass(&tools::ScratchFile::read)};
}

Rates spilling_rates(const std::string& folder, std::size_t tile_bytes) {
  Context context({.mirror_budget_bytes = tiles_on_host * tile_bytes, .spill_folder = folder});
  const Place device =
      context.add_device(std::make_unique<UnmodelledBackend>(), {.capacity_bytes = 8 * tile_bytes});
  std::vector<Data> tiles;
  while (tiles.size() < tiles_on_host) {
    context.submit(Context::host(), {write(tiles.emplace_back(context.temporary(tile_bytes)))},
                   [&](const Launch& on) { std::memset(on.data(0), 1, tile_bytes); });
  }
  context.wait_idle().check();
  const auto pass = [&](Mode mode, std::uint64_t HostUsage::* moved) {
    return rate_of([&] {
      const std::uint64_t before = context.host_usage().*moved;
      for (std::size_t index = 0; index < spilled_bytes / tile_bytes; ++index) {
        if (mode == Mode::write) tiles.push_back(context.temporary(tile_bytes));
        context.submit(device, {Flow(mode == Mode::write ? tiles.back() : tiles[index], mode)},
                       [](const Launch&) {});
      }
      context.wait_idle().check();
      return context.host_usage().*moved - before;
    });
  };
  const double writing = pass(Mode::write, &HostUsage::disk_written_bytes);
  pass(Mode::read, &HostUsage::disk_read_bytes);  // This one has the last dirty tiles to write as well.
  return {writing, pass(Mode::read, &HostUsage::disk_read_bytes)};
}

void spilling(benchmark::State& state) {
  const auto tile_bytes = static_cast<std::size_t>(state.range(0));
  const std::string folder = std::filesystem::temp_directory_path();
  Rates plain;
  Rates ours;
  const auto keep_best = [](Rates& best, const Rates& now) {
    best = {std::max(best.writing, now.writing), std::max(best.reading, now.reading)};
  };
  for ([[maybe_unused]] auto iteration : state) {
    keep_best(plain, plain_rates(folder, tile_bytes));
    keep_best(ours, spilling_rates(folder, tile_bytes));
  }
  state.counters["plain_write"] = plain.writing;
  state.counters["plain_read"] = plain.reading;
  state.counters["write_share"] = ours.writing / plain.writing;
  state.counters["read_share"] = ours.reading / plain.reading;
}

}  // namespace

void register_spilling() {
  add("spilling/tile_bytes", spilling)
      ->Arg(MiB)
      ->Arg(4 * MiB)
      ->Arg(16 * MiB)
      ->Iterations(5)
      ->UseRealTime()
      ->Unit(benchmark::kMillisecond);
}

}  // namespace sluice::bench
