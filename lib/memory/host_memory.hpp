#pragma once

#include <atomic>
#include <cstddef>
#include <map>
#include <mutex>
#include <optional>
#include <vector>

#include "backend/driver.hpp"
#include "backend/pages.hpp"
#include "memory/file.hpp"
#include "sluice/backend.hpp"
#include "sluice/options.hpp"
#include "support/lifeline.hpp"

namespace sluice::detail {

// The host memory that a context maps or pins, within its budget for pins. Thread-safe.
//
// Mirrors lie in *tracts* of addresses, which cost nothing until they are touched. A tract is pinned in
// *slabs*, each at the first copy that needs it, and a slab stays pinned for the mirrors that come later.
class HostMemory {
 public:
  static constexpr std::size_t least_slab_bytes = 2 * MiB;

  HostMemory(const ContextOptions& options, Lifeline& lifeline) noexcept
      : pin_budget_bytes_(options.pin_budget_bytes), lifeline_(lifeline) {}
  HostMemory(const HostMemory&) = delete;
  HostMemory& operator=(const HostMemory&) = delete;
  ~HostMemory();

  // These are quick enough to call with a token held. The first gives null if the system refuses.
  std::byte* map_tract(std::size_t size_bytes);
  [[nodiscard]] std::size_t slab_bytes() const noexcept { return slab_bytes_; }
  [[nodiscard]] DiskTraffic& disk_traffic() noexcept { return disk_traffic_; }
  // Some device is a model that holds no bytes, so no value is worth copying.
  [[nodiscard]] bool only_counts() const noexcept { return disk_traffic_.is_only_counted; }

  // The rest may call a driver, and are never called with a token held.
  void try_pin_mirror(Driver backend, const void* mirror, std::size_t size_bytes);
  // For a part of a tract that no mirror is in, or can come to meanwhile. A whole one is unmapped.
  void give_back(std::span<std::byte> unused);

  Status pin_region(const void* host, std::size_t size_bytes);
  [[nodiscard]] std::optional<std::size_t> region_bytes(const void* host);
  void unpin(const void* host);
  void add_backend(Driver backend, bool holds_bytes);
  void forget_backends();

 private:
  struct Pin {
    std::size_t size_bytes = 0;
    bool is_region = false;
    std::pmr::vector<Driver> through;  // Those whose own pin() succeeded. A caller's pin is never undone.
  };
  using Pins = std::pmr::map<const std::byte*, Pin>;

  Status extend(Pins::value_type& pin, Driver backend);
  void undo(Pins::iterator pin);
  void add_slab(Driver backend, std::byte* begin, const std::byte* end);
  std::span<std::byte> tract_around(const std::byte* address);

  const std::size_t pin_budget_bytes_;
  Lifeline& lifeline_;
  std::atomic<std::size_t> slab_bytes_ = 0;
  DiskTraffic disk_traffic_;
  std::atomic<Backing> backing_ = Backing::promised;  // A model's mirrors are never touched.

  std::mutex tracts_mutex_;  // Guards the tracts, and is never held across a call to a driver.
  std::pmr::map<const std::byte*, std::span<std::byte>> tracts_{&lifeline_};

  std::mutex mutex_;  // Guards what follows.
  std::size_t pinned_bytes_ = 0;
  Pins pins_{&lifeline_};
  std::pmr::vector<Driver> backends_{&lifeline_};
};

}  // namespace sluice::detail
