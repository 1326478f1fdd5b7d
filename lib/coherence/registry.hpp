#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "coherence/datum.hpp"
#include "support/recycler.hpp"

namespace sluice::detail {

// The bytes that a datum's home covers.
struct Region {
  std::uintptr_t begin = 0;
  Pitched layout;
  DeviceId device = no_device;

  static Region of(const Datum& datum) noexcept;
  [[nodiscard]] std::size_t span_bytes() const noexcept {
    return (layout.rows - 1) * layout.pitch_bytes + layout.row_bytes;
  }
};

// Whether two regions, neither of them empty, share a byte. Tiles of one matrix interleave without doing so.
bool overlap(const Region& a, const Region& b) noexcept;

// How messages refer to a datum.
std::string describe(const Datum& datum);

// Owns a context's data, and keeps two of them from sharing a home. Thread-safe.
class Registry {
 public:
  // Throws Error if the home overlaps another. The datum holds a reference to the herald's lifetime.
  Datum& create(Herald& herald, Shape shape, void* host);
  void destroy(Datum& datum) noexcept;

  // The description of a datum that still uses part of `region`.
  std::optional<std::string> occupant(const Region& region);

 private:
  struct Lower {
    static std::uintptr_t key(const Datum& datum) noexcept { return Region::of(datum).begin; }
    static std::uintptr_t key(std::uintptr_t address) noexcept { return address; }
    bool operator()(const auto& a, const auto& b) const noexcept { return key(a) < key(b); }
  };
  using Homes = Multiset<Datum, ByHomeAddress, Lower>;

  void list_home(Datum& datum);
  const Datum* find_overlap(const Region& region);

  std::mutex mutex_;
  Recycler<Datum> storage_;
  // Homes by the bit width of their span, which bounds how far back an overlapping one can begin.
  std::array<Homes, 65> homes_;
};

}  // namespace sluice::detail
