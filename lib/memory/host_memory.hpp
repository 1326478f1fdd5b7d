#pragma once

#include <atomic>
#include <cstddef>
#include <map>
#include <mutex>
#include <optional>
#include <vector>

#include "backend/driver.hpp"
#include "backend/pages.hpp"
#include "sluice/backend.hpp"
#include "sluice/options.hpp"
#include "support/lifeline.hpp"

namespace sluice::detail {

// The host memory that a context allocates or pins, within its budgets. Thread-safe.
class HostMemory {
 public:
  // Below this, staging a mirror costs less than pinning it.
  static constexpr std::size_t least_pinned_mirror_bytes = 1 * MiB;

  HostMemory(const ContextOptions& options, Lifeline& lifeline) noexcept
      : mirror_budget_bytes_(options.mirror_budget_bytes),
        pin_budget_bytes_(options.pin_budget_bytes),
        lifeline_(lifeline) {}

  // These two are quick enough to call with a token held.
  Result<void*> allocate_mirror(std::size_t size_bytes);
  void refund_mirror(std::size_t size_bytes) noexcept { mirror_bytes_ -= size_bytes; }

  // The rest may call a driver, and are never called with a token held.
  void free_mirror(void* mirror, std::size_t size_bytes);
  void try_pin_mirror(Driver backend, const void* mirror, std::size_t size_bytes);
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

  const std::size_t mirror_budget_bytes_;
  const std::size_t pin_budget_bytes_;
  Lifeline& lifeline_;
  std::atomic<std::size_t> mirror_bytes_ = 0;
  std::atomic<Backing> backing_ = Backing::promised;  // A model's mirrors are never touched.
  std::mutex mutex_;                                  // Guards what follows.
  std::size_t pinned_bytes_ = 0;
  Pins pins_{&lifeline_};
  std::pmr::vector<Driver> backends_{&lifeline_};
};

}  // namespace sluice::detail
