#pragma once

#include <array>

#include "common/hardware.hpp"

namespace sluice::bench {

inline void do_nothing(const Launch& /*on*/) {}

// A device whose copies cost nothing and move nothing, which leaves only sluice's own work to be timed.
class FreeBackend : public Backend {
 public:
  [[nodiscard]] BackendInfo info() const override { return {.name = "free", .holds_bytes = false}; }
  std::size_t available_bytes() override { return 0; }
  Result<void*> allocate(std::size_t size_bytes) override { return pool_.emplace(size_bytes).data(); }
  void deallocate(void* /*memory*/, std::size_t /*size_bytes*/) override { pool_.reset(); }
  Result<Event> copy(Route /*route*/, std::span<const Transfer> /*transfers*/, Backend* /*source*/) override {
    return Event::none;
  }
  Stream compute_stream(std::size_t /*index*/) override { return this; }
  Result<Event> record(Stream /*stream*/) override { return Event::none; }
  Result<Event> record_all() override { return Event::none; }
  void wait(Stream /*stream*/, Event /*event*/) override {}
  Result<bool> query(Event /*event*/) override { return true; }

 private:
  std::optional<tools::Pages> pool_;
};

// The same with a card's ways: every copy and task has an event, which has passed by the first query.
class EventBackend final : public FreeBackend {
 public:
  [[nodiscard]] BackendInfo info() const override {
    return {.name = "free, with events",
            .compute_streams = streams_.size(),
            .holds_bytes = false,
            .small_copy_bytes = 128 * KiB,
            .failures_are_sticky = true};
  }
  Result<Event> copy(Route /*route*/, std::span<const Transfer> /*transfers*/, Backend* /*source*/) override {
    return Event{1};
  }
  Stream compute_stream(std::size_t index) override { return &streams_[index]; }
  Result<Event> record(Stream /*stream*/) override { return Event{1}; }

 private:
  std::array<char, 4> streams_ = {};
};

// A context with one such device, on which a cycle evicts at every step, and tiles whose homes are never
// touched.
struct FreeRig {
  static constexpr std::size_t tile_bytes = 4 * KiB;

  FreeRig(std::size_t resident_tiles, std::size_t all_tiles, ContextOptions options = {},
          std::unique_ptr<Backend> backend = std::make_unique<FreeBackend>(),
          Eviction eviction = Eviction::lru)
      : homes(all_tiles * tile_bytes),
        context(std::move(options)),
        device(context.add_device(std::move(backend),
                                  {.capacity_bytes = resident_tiles * tile_bytes, .eviction = eviction})) {
    tiles.reserve(all_tiles);
    for (std::size_t index = 0; index < all_tiles; ++index) {
      tiles.push_back(context.wrap(homes.data() + index * tile_bytes, tile_bytes));
    }
  }

  tools::Pages homes;
  Context context;
  Place device;
  std::vector<Data> tiles;
};

}  // namespace sluice::bench
