#pragma once

#include <array>
#include <cstddef>
#include <vector>

#include "cache/copy.hpp"
#include "cache/hints.hpp"
#include "cache/ledger.hpp"
#include "dispatch/agenda.hpp"

namespace sluice::detail {

// A device's copies. Each is on one shelf, which its state decides, and its bytes are in that shelf's
// account. Every shelf but `in_use` is a list, and runs from least to most recently used.
class Residency {
 public:
  using Copies = List<Copy, Shelved>;

  Residency(DeviceId device, Arena& arena, Ledger& ledger, Agenda& agenda) noexcept
      : device_(device), arena_(arena), ledger_(ledger), agenda_(agenda) {}

  [[nodiscard]] DeviceId device() const noexcept { return device_; }

  // A copy with no value, which the caller places in the arena if it has a size, and then anchors.
  Copy& create(Datum& datum, std::size_t room_bytes, std::size_t tenant = 0);
  // Makes the caller's own device memory the datum's owner.
  void adopt_home(Datum& datum);
  // Evicts a clean copy, and gives its room to `datum` as create() would, for the same tenant.
  void reassign(Copy& copy, Datum& datum);
  // Drops a copy that the arena has already let go of.
  void forget(Copy& copy);
  void drop(Copy& copy);

  void anchor(Copy& copy) {
    if (copy.anchors++ > 0 || copy.shelf >= Shelf::in_use) return;
    const std::size_t size_bytes = copy.size_bytes;
    bytes_[index(copy.shelf)] -= size_bytes;
    bytes_[index(Shelf::in_use)] += size_bytes;
    copy.shelf = Shelf::in_use;
    unlink(copy);
  }
  // May drop the copy. The caller notes that the room has changed.
  void unanchor(Copy& copy) {
    if (--copy.anchors > 0) return;
    if (copy.writing_back || copy.hint || copy.shelf != Shelf::in_use) [[unlikely]] {
      return void(shelve(copy));
    }
    if (copy.standing == Standing::clean) return put_back(copy, Shelf::clean);
    if (copy.standing == Standing::owner) return put_back(copy, Shelf::owned);
    shelve(copy);
  }
  // One of its anchors now lasts as long as the caller likes, or no longer does.
  void hold(Copy& copy) {
    if (copy.holds++ == 0) held_bytes_ += copy.size_bytes;
  }
  void unhold(Copy& copy) {
    if (--copy.holds == 0) held_bytes_ -= copy.size_bytes;
  }
  // Puts a copy where its state says, or drops it if it is stale and nothing touches it. Returns whether its
  // bytes can now be reused.
  bool shelve(Copy& copy);
  // The dirty copies that have come to rest with no next use, oldest first. Null if there are no more.
  Copy* take_copy_worth_cleaning();

  // Copies with a next use are ranked by Hints, and are listed apart so that a walk in LRU order skips them.
  [[nodiscard]] Copies& list(Shelf shelf, bool hinted) noexcept {
    return lists_[index(shelf)][hinted ? 1 : 0];
  }
  [[nodiscard]] Hints& hints() noexcept { return hints_; }
  [[nodiscard]] std::size_t bytes(Shelf shelf) const noexcept { return bytes_[index(shelf)]; }
  [[nodiscard]] std::size_t tenant_bytes(std::size_t tenant) const noexcept { return tenant_bytes_[tenant]; }
  [[nodiscard]] std::size_t held_bytes() const noexcept { return held_bytes_; }
  // A snapshot, for a caller that changes the lists as it goes.
  [[nodiscard]] std::vector<Copy*> all(Shelf shelf);
  [[nodiscard]] std::vector<Copy*> all();

  static Shelf shelf_for(const Copy& copy) noexcept {
    if (!copy.in_pool()) return Shelf::outside_pool;
    if (copy.anchors > 0) return Shelf::in_use;
    if (copy.writing_back) return Shelf::writing_back;
    return copy.standing == Standing::owner ? Shelf::owned : Shelf::clean;
  }
  static constexpr std::size_t shelves = 5;

 private:
  static constexpr std::size_t index(Shelf shelf) noexcept { return static_cast<std::size_t>(shelf); }
  static void unlink(Copy& copy) noexcept {
    Copies::node_algorithms::unlink(Copies::value_traits::to_node_ptr(copy));
  }
  void put_back(Copy& copy, Shelf shelf) {
    const std::size_t size_bytes = copy.size_bytes;
    bytes_[index(Shelf::in_use)] -= size_bytes;
    bytes_[index(shelf)] += size_bytes;
    copy.shelf = shelf;
    enlist_by_age(list(shelf, false), copy);
  }
  static void enlist_by_age(Copies& copies, Copy& copy) {
    if (copies.empty() || copies.back().last_use <= copy.last_use) [[likely]] {
      return copies.push_back(copy);
    }
    insert_by_age(copies, copy);
  }
  void unlist(Copy& copy) noexcept {
    if (copy.shelf != Shelf::in_use) unlink(copy);
    bytes_[index(copy.shelf)] -= copy.size_bytes;
  }
  static void insert_by_age(Copies& copies, Copy& copy);
  void enlist(Copy& copy, Shelf shelf);
  void disown(Copy& copy);

  const DeviceId device_;
  Arena& arena_;
  Ledger& ledger_;
  Agenda& agenda_;
  Recycler<Copy> storage_;
  Hints hints_;
  LooseList<Hint, WorthCleaning> worth_cleaning_;
  std::array<std::array<Copies, 2>, shelves> lists_;
  std::array<std::size_t, shelves> bytes_ = {};
  std::size_t held_bytes_ = 0;
  std::array<std::size_t, most_tenants> tenant_bytes_ = {};
};

}  // namespace sluice::detail
