#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <vector>

#include "cache/clearings.hpp"
#include "cache/guesser.hpp"
#include "cache/ledger.hpp"
#include "cache/racks.hpp"
#include "dispatch/agenda.hpp"

namespace sluice::detail {

// A device's copies. Each is on one shelf, which its state decides, and its bytes are in that shelf's
// account. Unless it is in use, it is also on one list: its rack's, or that of the copies that have no place
// in an order by age.
class Residency {
 public:
  using Copies = Rack::Copies;

  Residency(DeviceId device, std::size_t tenants, Arena& arena, Ledger& ledger, Guesser& guesser,
            Agenda& agenda, Lifeline& lifeline)
      : device_(device),
        arena_(arena),
        ledger_(ledger),
        guesser_(guesser),
        agenda_(agenda),
        storage_(&lifeline),
        racks_(tenants, lifeline),
        clearings_(arena, lifeline) {}

  [[nodiscard]] DeviceId device() const noexcept { return device_; }

  // A copy with no value, which the caller anchors. If it has a size, the caller first places it in the
  // arena.
  Copy& create(Datum& datum, std::size_t room_bytes, std::size_t tenant = 0);
  void note_placed(Copy& copy) {
    copy.zone = arena_.zones().of(copy) % (2 * most_tenants);
    racks_.add(copy);
  }
  // For when the arena's zones have moved.
  void rezone(Copy& copy);
  // Frees what an anchored copy has beyond `room_bytes`.
  void trim(Copy& copy, std::size_t room_bytes);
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
    if ((copy.writing_back | copy.is_hinted) != 0 || copy.shelf != Shelf::in_use) [[unlikely]] {
      return void(shelve(copy));
    }
    if (copy.standing == Standing::clean) return put_back(copy, Shelf::clean);
    if (copy.standing == Standing::owner) return put_back(copy, Shelf::owned);
    shelve(copy);
  }
  // One of its anchors now lasts as long as the caller likes, or no longer does.
  void hold(Copy& copy) {
    if (copy.holds++ > 0) return;
    held_bytes_ += copy.size_bytes;
    if (clearings_.is_kept()) clearings_.note_held(copy);
  }
  void unhold(Copy& copy) {
    if (--copy.holds > 0) return;
    held_bytes_ -= copy.size_bytes;
    if (copy.is_hinted || clearings_.is_kept()) note_unheld(copy);
  }
  // Puts a copy where its state says, or drops it if it is stale and nothing touches it. Returns whether its
  // bytes can now be reused.
  bool shelve(Copy& copy);
  // The dirty copies that have come to rest with no next use, oldest first. Null if there are no more.
  Copy* take_copy_worth_cleaning();

  [[nodiscard]] Racks& racks() noexcept { return racks_; }
  [[nodiscard]] Clearings& clearings() noexcept { return clearings_; }
  // The list that a copy belongs on, unless it is in use.
  [[nodiscard]] Copies& list_for(const Copy& copy) noexcept {
    return is_ranked_by_age(copy) ? rack_of(copy).by_age(copy.shelf) : unranked_;
  }
  [[nodiscard]] bool has_owners_ranked_by_age() noexcept {
    if (bytes(Shelf::owned) == 0) return false;
    bool any = false;
    racks_.for_each({}, [&](Rack& rack) { any |= !rack.by_age(Shelf::owned).empty(); });
    return any;
  }
  [[nodiscard]] bool has_idle_copies_ranked_by_age() noexcept {
    bool any = false;
    racks_.for_each({}, [&](Rack& rack) {
      any |= !std::ranges::all_of(rack.lists, [](const Copies& each) { return each.empty(); });
    });
    return any;
  }
  // Calls `visit` for each list that may have copies.
  template <class Visit>
  void for_each_list(Visit visit) {
    racks_.for_each({}, [&](Rack& rack) { std::ranges::for_each(rack.lists, visit); });
    visit(unranked_);
  }
  [[nodiscard]] std::size_t bytes(Shelf shelf) const noexcept { return bytes_[index(shelf)]; }
  [[nodiscard]] std::size_t tenant_bytes(std::size_t tenant) const noexcept { return tenant_bytes_[tenant]; }
  [[nodiscard]] std::size_t held_bytes() const noexcept { return held_bytes_; }
  // Calls `visit` for each copy. It may shelve or drop that one.
  template <class Visit>
  void for_each(Visit visit) {
    for (auto next = unranked_.begin(); next != unranked_.end();) {
      if (Copy& copy = *next++; !copy.in_pool()) visit(copy);
    }
    Arena::Extents& extents = arena_.extents();
    const auto copy_from = [&](auto first) {
      return std::find_if(first, extents.end(), [](const Extent& extent) { return !extent.is_hole; });
    };
    for (auto next = copy_from(extents.begin()); next != extents.end();) {
      visit(static_cast<Copy&>(*std::exchange(next, copy_from(std::next(next)))));
    }
  }
  // As the lists have them, for an audit.
  [[nodiscard]] std::pmr::vector<Copy*> all(Shelf shelf);

  static Shelf shelf_for(const Copy& copy) noexcept {
    if (!copy.in_pool()) return Shelf::outside_pool;
    if (copy.anchors > 0) return Shelf::in_use;
    if (copy.writing_back) return Shelf::writing_back;
    return copy.standing == Standing::owner ? Shelf::owned : Shelf::clean;
  }
  static constexpr std::size_t shelves = 5;

 private:
  static constexpr std::size_t index(Shelf shelf) noexcept { return static_cast<std::size_t>(shelf); }
  static bool is_ranked_by_age(const Copy& copy) noexcept { return copy.in_pool() && !copy.is_hinted; }
  static void unlink(Copy& copy) noexcept {
    Copies::node_algorithms::unlink(Copies::value_traits::to_node_ptr(copy));
  }
  void put_back(Copy& copy, Shelf shelf) {
    const std::size_t size_bytes = copy.size_bytes;
    bytes_[index(Shelf::in_use)] -= size_bytes;
    bytes_[index(shelf)] += size_bytes;
    copy.shelf = shelf;
    enlist_by_age(static_cast<Rack&>(*copy.berth).by_age(shelf), copy);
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
  void rerack(Copy& copy);
  void disown(Copy& copy);
  void note_unheld(Copy& copy);

  const DeviceId device_;
  Arena& arena_;
  Ledger& ledger_;
  Guesser& guesser_;
  Agenda& agenda_;
  Recycler<Copy> storage_;
  Racks racks_;
  Copies unranked_;
  Clearings clearings_;
  LooseList<Hint, WorthCleaning> worth_cleaning_;
  std::array<std::size_t, shelves> bytes_ = {};
  std::size_t held_bytes_ = 0;
  std::array<std::size_t, most_tenants> tenant_bytes_ = {};
};

}  // namespace sluice::detail
