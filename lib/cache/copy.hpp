// A datum's copy on one device. All of it is guarded by the device's token, except for the Replica part.
#pragma once

#include <cstddef>
#include <cstdint>

#include "cache/territory.hpp"
#include "coherence/datum.hpp"
#include "memory/arena.hpp"

namespace sluice::detail {

struct Copy;
struct OnCopy;
struct Shelved;

// How often a transfer is tried before the requests that need it are failed. The last try goes by another
// way.
inline constexpr std::uint8_t transfer_attempts = 3;

// Work in flight that reads or writes a copy.
struct Use : LooseHook<OnCopy> {
  Use(Copy& of, Version carried, bool writing) noexcept : copy(&of), version(carried), writes(writing) {}
  // It keeps its place on the copy, so a vector of uses can grow.
  Use(Use&& other) noexcept : copy(other.copy), version(other.version), writes(other.writes) {
    swap_nodes(other);
  }

  Copy* copy;
  Version version;
  bool writes;
};

// Which list a copy is on, and so which account its bytes are in.
enum class Shelf : std::uint8_t { clean, owned, writing_back, in_use, outside_pool };

// What ranks a copy that is in the pool: its Hint if it is hinted, and otherwise its Rack. A copy has room
// for one pointer, so the hint knows the rack.
struct Berth {};

struct Copy : Replica, ListHook<Shelved>, Extent {
  using Replica::Replica;

  [[nodiscard]] bool in_pool() const noexcept { return size_bytes > 0; }
  // `pool` is where the device's pool begins.
  [[nodiscard]] void* address(std::byte* pool) const noexcept {
    if (in_pool()) [[likely]] {
      return pool + offset;
    }
    return datum->shape().is_at_home_on(device) ? datum->shape().device_home() : nullptr;
  }
  [[nodiscard]] bool is_on_last_attempt() const noexcept { return failures + 1 >= transfer_attempts; }
  [[nodiscard]] bool is_stuck() const noexcept {
    return standing == Standing::owner && failures >= transfer_attempts;
  }
  [[nodiscard]] bool is_reclaimable() const noexcept { return shelf == Shelf::clean; }

  Shelf shelf = Shelf::outside_pool;
  Standing standing = Standing::stale;  // The datum's last word on it. A review is sent when that changes.
  std::uint8_t kept = 0;                // By this many reservations, whose requests need it where it is.
  std::uint8_t failures = 0;            // Of its fetch or write-back, in a row.
  bool writing_back : 1 = false;
  bool is_hinted : 1 = false;  // It carries a next use.
  std::uint8_t tenant : 6 = 0;
  bool is_home : 1 = false;  // The caller's own memory, which stays even when it is stale.
  Zone zone : 7 = Zones::outside;
  std::uint32_t anchors = 0;  // One for each request or transfer that needs it to stay where it is.
  std::uint32_t holds = 0;    // The anchors that last until the caller chooses to release them.
  std::uint64_t last_use = 0;
  Berth* berth = nullptr;
  LooseList<Use, OnCopy> uses;  // The last writer first, if it has not ended, and then the readers since.
};

// With its Datum, this is all that most data cost, and the two are to stay within 256 bytes.
static_assert(sizeof(Copy) <= 128);

// What a copy of the datum takes of a device's pool.
inline std::size_t room_on(DeviceId device, const Datum& datum) noexcept {
  return datum.shape().is_at_home_on(device) ? 0 : footprint(datum.shape().size_bytes());
}

}  // namespace sluice::detail
