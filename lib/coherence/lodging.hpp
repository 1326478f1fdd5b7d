#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>

#include "sluice/data.hpp"

namespace sluice::detail {

// The host wants a mirror back, and asks a device that has the value to become its owner.
enum class Offer : std::uint8_t {
  none,
  mild,      // The disk would take it otherwise.
  pressing,  // Nothing else can.
  accepted,
  declined,
};

// What a datum and the host have to tell each other about a mirror that sluice allocates. Guarded by the
// datum's lock.
class Lodging {
 public:
  // Where the device that last used the datum will next need it.
  [[nodiscard]] std::optional<Position> next_use() const noexcept {
    if (next_use_ == unknown) return std::nullopt;
    return next_use_ == not_again ? never : Position{next_use_};
  }
  void set_next_use(std::optional<Position> position) noexcept {
    const Position known = position == never ? not_again : std::min(position.value_or(0), unknown - 1);
    next_use_ = (position ? known : unknown) & not_again;
  }

  [[nodiscard]] bool is_offered() const noexcept { return offer == Offer::mild || offer == Offer::pressing; }

  Offer offer = Offer::none;
  bool is_watched : 1 = false;    // The host reviews the datum after each change that bears on the mirror.
  bool is_told : 1 = false;       // Such a review is in the post.
  bool was_used : 1 = false;      // Since the last review.
  bool is_asked_for : 1 = false;  // The host has yet to give a mirror, to bypass it, or to refuse.
  bool is_blocked : 1 = false;    // While it is asked for: the answer waits for the caller.
  bool is_bypassed : 1 = false;   // The next transfer goes straight between a device and the disk.
  bool is_expendable : 1 =
      false;  // Its family has the bytes elsewhere, so the value goes when its room is wanted.

 private:
  static constexpr Position not_again = (Position{1} << 48U) - 1;
  static constexpr Position unknown = not_again - 1;

  Position next_use_ : 48 = unknown;
};

}  // namespace sluice::detail
