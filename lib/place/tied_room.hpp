#pragma once

#include <array>
#include <cstddef>
#include <map>
#include <memory_resource>

#include "cache/cache.hpp"
#include "request/ties.hpp"

namespace sluice::detail {

// What the tied grants hold of one device's pool, and whom that keeps out. See request/ties.hpp.
class TiedRoom {
 public:
  // Notes in `grants` which of them hold room. Needs the device's token.
  TiedRoom(const Cache& cache, Ties::Grants& grants, Lifeline& lifeline);

  [[nodiscard]] bool empty() const noexcept { return bytes_ == 0; }
  // Whether the caller holds nothing else of the pool.
  [[nodiscard]] bool is_all_that_is_held() const noexcept;
  // Whether the waiter could not be admitted even if every other grant were released.
  [[nodiscard]] bool keeps_out(const Request& waiter) const;

 private:
  struct Tied {
    const Copy* copy = nullptr;
    std::size_t holds = 0;
    TenantSet tenants = 0;
  };

  [[nodiscard]] std::size_t widest_gap_bytes(Lifeline& lifeline) const;

  const Cache& cache_;
  std::pmr::map<const Datum*, Tied> copies_;
  std::size_t bytes_ = 0;
  std::size_t widest_gap_bytes_ = 0;
  std::array<std::size_t, most_tenants> tenant_bytes_ = {};
};

}  // namespace sluice::detail
