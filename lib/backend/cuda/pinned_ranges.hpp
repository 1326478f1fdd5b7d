// Which host memory a card can copy directly. A copy must lie within one registration, and callers register
// large pools in chunks, so a copy that crosses a seam is cut there.
#pragma once

#include <boost/container/small_vector.hpp>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <vector>

#include "support/spin_lock.hpp"

namespace sluice::detail {

// Thread-safe. It makes no CUDA call of its own, so that it can be tested without one.
class PinnedRanges {
 public:
  using Address = std::uintptr_t;
  struct Range {
    Address begin;
    Address end;
    auto operator<=>(const Range&) const = default;
  };
  using Pieces = boost::container::small_vector<Range, 3>;
  struct Driver {
    std::function<bool(Address)> is_pinned;
    // Where the registration around an address ends, if the driver says.
    std::function<std::optional<Address>(Address)> registration_end;
    bool reaches_pageable = false;
  };

  explicit PinnedRanges(Driver driver) : driver_(std::move(driver)) {}

  // sluice's own registrations, about which the driver need not be asked.
  void add_own(Range range);
  void remove_own(Address begin);
  // Registrations are portable, so another card's serve too.
  void share_own_of(const PinnedRanges& other);
  [[nodiscard]] bool is_own(Range range) const;

  // These two are for ranges that are not sluice's own, and ask the driver.
  [[nodiscard]] bool reaches(Range range) const;
  // The pieces in which to copy `range`.
  Pieces cut(Range range);

  // The driver would not copy this range, so reaches() is false for it from now on.
  void note_refusal(Range range);

 private:
  using Ends = std::map<Address, Address>;  // By the ranges' beginnings.
  struct Registrations {
    SpinLock lock;
    Ends ends;
  };

  // Of sluice's own pin that `address` is in, if it is in one.
  [[nodiscard]] std::optional<Address> own_end(Address address) const;
  static std::optional<Range> around(const Ends& ends, Address address);
  Range pinned_run(Address address);
  [[nodiscard]] Address pinned_distance(Address address, bool upward) const;

  const Driver driver_;
  const std::shared_ptr<Registrations> own_ = std::make_shared<Registrations>();
  mutable SpinLock lock_;  // Guards what follows.
  std::vector<std::shared_ptr<Registrations>> all_own_ = {own_};
  Ends runs_;  // Only a guess rests on these, so they may be out of date.
  std::set<Range> refused_;
};

// Whether the process may write no byte of `range`.
bool is_read_only(PinnedRanges::Range range);

}  // namespace sluice::detail
