#pragma once

#include <array>
#include <cstddef>
#include <map>
#include <memory_resource>
#include <set>
#include <utility>

#include "cache/reservation.hpp"
#include "request/named_grant.hpp"

namespace sluice::detail {

// What some grants hold of one device's pool, and whom that keeps out. See ties.hpp.
class TiedRoom {
 public:
  explicit TiedRoom(Lifeline& lifeline) noexcept : holds_(&lifeline), ends_(&lifeline), gaps_(&lifeline) {}

  void add(const NamedGrant& grant);
  void remove(const NamedGrant& grant);

  [[nodiscard]] std::size_t grants() const noexcept { return grants_; }
  // Whether the waiter could not be admitted even if every other grant were released.
  [[nodiscard]] bool keeps_out(const Reservation& waiter, std::size_t capacity_bytes,
                               std::size_t quota_bytes) const;

 private:
  using Ends = std::pmr::map<std::size_t, std::size_t>;

  [[nodiscard]] bool has(const Datum* datum) const noexcept;
  [[nodiscard]] std::size_t end_before(Ends::const_iterator copy) const noexcept;
  void forget_gap_before(Ends::const_iterator copy);
  void note_gap_before(Ends::const_iterator copy);

  std::pmr::map<std::pair<const Datum*, std::size_t>, std::size_t> holds_;  // By datum and tenant.
  Ends ends_;                                                               // Of the copies, by offset.
  std::pmr::multiset<std::size_t> gaps_;                                    // The one before each copy.
  std::size_t grants_ = 0;
  std::size_t bytes_ = 0;
  std::array<std::size_t, most_tenants> tenant_bytes_ = {};
};

}  // namespace sluice::detail
