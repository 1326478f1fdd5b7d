#include "measure/eviction.hpp"

#include <array>
#include <cmath>
#include <cstring>
#include <future>
#include <random>

#include "measure/link.hpp"
#include "measure/stopwatch.hpp"

namespace sluice::tools {
namespace {

struct Piece {
  std::size_t offset;
  std::size_t size_bytes;
};

// The data are at least twice the pool. There are enough
// tiles that filling and draining the pipeline is a small part of a pass.
struct Layout {
  explicit Layout(const EvictionSettings& settings)
      : pool_bytes(std::max(settings.least_pool_bytes, 4 * settings.tile_bytes)) {
    const std::size_t tile_bytes = settings.tile_bytes;
    std::mt19937 random(1);
    while (all_bytes < 2 * pool_bytes || pieces.size() < 16) {
      const auto any_size =
          static_cast<std::size_t>(4 * KiB * std::exp2(std::uniform_real_distribution(0.0, 12.0)(random)));
      pieces.push_back(
          {all_bytes, tile_bytes == EvictionSettings::mixed_sizes ? footprint(any_size) : tile_bytes});
      all_bytes += pieces.back().size_bytes;
    }
  }

  std::size_t pool_bytes;
  std::size_t all_bytes = 0;
  std::vector<Piece> pieces;
};

// The same pieces, to and from a buffer of the pool's size, with both directions at once if `dirty`.
class RawCopies {
 public:
  RawCopies(Backend& backend, const Hardware& hardware, const Layout& layout, std::byte* homes)
      : backend_(backend),
        hardware_(hardware),
        layout_(layout),
        homes_(homes),
        pool_(static_cast<std::byte*>(backend.allocate(layout.pool_bytes).value())) {}
  RawCopies(const RawCopies&) = delete;
  RawCopies& operator=(const RawCopies&) = delete;
  ~RawCopies() { backend_.deallocate(pool_, layout_.pool_bytes); }

  void pass(bool dirty) {
    if (!dirty) return one_way(true, {0, layout_.pool_bytes}, layout_.pieces);
    // The directions keep to their own halves, and then swap, so that they never touch the same bytes.
    const std::span all(layout_.pieces);
    const std::array halves = {all.first(all.size() / 2), all.subspan(all.size() / 2)};
    for (const std::size_t turn : {0, 1}) {
      const auto half_of_pool = [&](std::size_t half) {
        return Piece{half * layout_.pool_bytes / 2, layout_.pool_bytes / 2};
      };
      std::future<void> stores =
          std::async(std::launch::async, [&] { one_way(false, half_of_pool(1 - turn), halves[1 - turn]); });
      one_way(true, half_of_pool(turn), halves[turn]);
      stores.get();
    }
  }

 private:
  void one_way(bool loads, Piece room, std::span<const Piece> pieces) {
    // With no stream, they are made on this thread.
    const Stream stream =
        has_own_memory(hardware_.kind()) ? backend_.compute_stream(loads ? 0 : 1) : Stream();
    std::size_t offset = 0;
    for (const Piece& piece : pieces) {
      if (offset + piece.size_bytes > room.size_bytes) offset = 0;
      std::byte* device = pool_ + room.offset + std::exchange(offset, offset + piece.size_bytes);
      std::byte* host = homes_ + piece.offset;
      hardware_.copy(stream, loads ? device : host, loads ? host : device, piece.size_bytes);
    }
    if (stream.handle) finish(backend_, backend_.record(stream));
  }

  Backend& backend_;
  const Hardware& hardware_;
  const Layout& layout_;
  std::byte* homes_;
  std::byte* pool_;
};

}  // namespace

// The two take turns, so that whatever else the machine is doing slows both alike.
EvictionRates measure_eviction(const EvictionSettings& settings, const std::function<bool(double)>& again) {
  const Layout layout(settings);
  const Pages homes(layout.all_bytes);
  const Pages raw_homes(layout.all_bytes);
  Hardware hardware(settings.backend);
  Context context;
  const Place device = context.add_device(hardware.device(0), {.capacity_bytes = layout.pool_bytes});
  for (const Pages* pages : {&homes, &raw_homes}) {
    std::memset(pages->data(), 1, pages->size());
    if (pages != &homes || !settings.pageable) context.pin(pages->data(), pages->size()).check();
  }
  const bool dirty = settings.dirty;
  std::vector<Data> tiles;
  for (const Piece& piece : layout.pieces) {
    tiles.push_back(context.wrap(homes.data() + piece.offset, piece.size_bytes));
  }
  RawCopies raw(context.backend(device), hardware, layout, raw_homes.data());

  const auto pass = [&] {
    for (const Data& tile : tiles) {
      context.submit(device, {dirty ? update(tile) : read(tile)}, [](const Launch&) {});
    }
    context.wait_idle().check();
  };
  const auto moved_bytes = [&] {
    const Counters counters = context.counters(device);
    return static_cast<double>(counters.loaded_bytes + counters.stored_bytes);
  };
  pass();
  raw.pass(dirty);

  const double warm_bytes = moved_bytes();
  double seconds = 0;
  double raw_seconds = 0;
  double raw_bytes = 0;
  for (bool goes_on = true; goes_on;) {
    const double taken = seconds_for(pass);
    seconds += taken;
    raw_seconds += seconds_for([&] { raw.pass(dirty); });
    raw_bytes += static_cast<double>(layout.all_bytes) * (dirty ? 2 : 1);
    goes_on = again(taken);
  }
  return {(moved_bytes() - warm_bytes) / seconds, raw_bytes / raw_seconds};
}

}  // namespace sluice::tools
