#pragma once

#include <cstdint>

namespace sluice::detail {

// What a place must catch up with before its token is given up. A part never calls the place that owns it. It
// notes an item here, and keeps the details until the place asks for them.
class Agenda {
 public:
  enum class Item : std::uint8_t {
    operation_moved,  // An operation has ended, or was queued with requests waiting for that.
    device_lost,
    copy_worth_cleaning,  // A dirty copy will never be used here again.
    room_changed,         // Something happened that can change who fits where.
    waiters_due,          // A parked request is worth looking at.
    ties_due,             // A waiter that names its grants may have become stuck, or free.
    copies_evicted,
    batch_open,   // There are transfers that have not been queued.
    look_around,  // The pool, the need for polling or the levels may have changed.
  };

  void note(Item item) noexcept { items_ |= bit(item); }
  // Strikes the item off, and returns whether it was there.
  bool take(Item item) noexcept {
    if ((items_ & bit(item)) == 0) return false;
    items_ &= ~bit(item);
    return true;
  }
  [[nodiscard]] bool empty() const noexcept { return items_ == 0; }

  // Every task changes the room, so that alone can be left for later while nobody waits for room.
  void heed_room(bool heeds) noexcept { pressing_ = heeds ? ~0U : ~bit(Item::room_changed); }
  [[nodiscard]] bool is_pressing() const noexcept { return (items_ & pressing_) != 0; }

 private:
  static constexpr unsigned bit(Item item) noexcept { return 1U << static_cast<unsigned>(item); }

  unsigned items_ = 0;
  unsigned pressing_ = ~0U;
};

}  // namespace sluice::detail
