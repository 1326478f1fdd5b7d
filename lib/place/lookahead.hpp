#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "cache/cache.hpp"

namespace sluice::detail {

// How far a device's admissions may run ahead of its work.
class Lookahead {
 public:
  Lookahead(const Cache& cache, double share) noexcept : cache_(cache), share_(share) {}

  // These count the tasks that are admitted, and sure to end without the caller's help.
  void add_task(std::size_t tenant) noexcept {
    ++running_tasks_;
    ++by_tenant_[tenant];
  }
  void remove_task(std::size_t tenant) noexcept {
    --running_tasks_;
    --by_tenant_[tenant];
  }
  [[nodiscard]] std::size_t running_tasks() const noexcept { return running_tasks_; }
  [[nodiscard]] bool has_tasks() const noexcept { return running_tasks_ > 0; }

  // Whether a request that adds this much to the bytes in use must wait for running work.
  [[nodiscard]] bool is_spent(std::size_t tenant, std::size_t new_bytes) const noexcept {
    if (by_tenant_[tenant] < least_running_tasks) return false;
    if (running_tasks_ >= most_running_tasks) return true;
    const Residency& residency = cache_.residency;
    const std::size_t ahead_bytes = residency.bytes(Shelf::in_use) - residency.held_bytes() + new_bytes;
    return new_bytes > 0 &&
           static_cast<double>(ahead_bytes) > share_ * static_cast<double>(cache_.arena.capacity_bytes());
  }

 private:
  static constexpr std::size_t least_running_tasks = 2;  // For each tenant, whatever the others have queued.
  // A driver blocks a caller that overfills a stream, and the caller here holds the token.
  static constexpr std::size_t most_running_tasks = 512;

  const Cache& cache_;
  const double share_;
  std::size_t running_tasks_ = 0;
  std::array<std::uint32_t, most_tenants> by_tenant_ = {};
};

}  // namespace sluice::detail
