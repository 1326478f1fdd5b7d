#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "cache/copy.hpp"

namespace sluice::detail {

// The room that one datum needs.
struct Need {
  static constexpr std::uint32_t no_window = UINT32_MAX;

  [[nodiscard]] bool has_window() const noexcept { return window != no_window; }
  // Its copy is resident, and is to stay where it is.
  [[nodiscard]] bool keeps_copy() const noexcept { return room_bytes > 0 && copy && !has_window(); }

  Datum* datum = nullptr;
  std::size_t room_bytes = 0;
  Copy* copy = nullptr;     // As of the last look. Only a reservation in force keeps it valid.
  bool is_current = false;  // Whether that copy had the value.
  bool was_loaded = false;  // These two say what others have done with its datum while it was blocked.
  bool was_held = false;
  std::uint32_t window = no_window;  // The one that its new copy will be put in.
};

struct ReservedWindow : Window {
  std::size_t used_bytes = 0;
};

// Room for all of a request's needs, or for none. While it is *in force*, it earmarks the windows that the
// missing copies will use, and keeps the resident ones from being evicted. It evicts nothing until it is
// committed.
struct Reservation {
  explicit Reservation(Lifeline& lifeline) noexcept : needs(&lifeline), windows(&lifeline) {}

  // What lies between a reservation and its commit, from the least to the worst.
  enum class Obstacle : std::uint8_t { none, write_back, running_work, stuck_copy };

  // Calls `visit` for each copy in its windows.
  template <class Visit>
  void for_each_victim(Visit visit) const {
    for (const Window& window : windows) {
      Arena::for_each(window, [&](Extent& extent) {
        if (!extent.is_hole) visit(static_cast<Copy&>(extent));
      });
    }
  }

  [[nodiscard]] Obstacle obstacle() const {
    Obstacle worst = Obstacle::none;
    for_each_victim([&](const Copy& victim) {
      if (victim.is_reclaimable()) return;
      worst = std::max(worst, victim.anchors > 0 ? Obstacle::running_work : Obstacle::write_back);
      if (victim.is_stuck()) worst = Obstacle::stuck_copy;
    });
    return worst;
  }

  [[nodiscard]] bool covers(const Copy& copy) const noexcept {
    return std::ranges::any_of(windows, [&](const Window& window) { return window.contains(copy); });
  }

  // Whether every need still has a copy or a window. A copy that was kept can go stale and be dropped.
  [[nodiscard]] bool is_complete() const noexcept {
    return std::ranges::all_of(
        needs, [](const Need& need) { return need.copy || need.room_bytes == 0 || need.has_window(); });
  }

  // A copy that it needs where it is, and whose room another reservation has earmarked.
  [[nodiscard]] const Copy* contested_copy() const noexcept {
    for (const Need& need : needs) {
      if (need.keeps_copy() && need.copy->earmarked) return need.copy;
    }
    return nullptr;
  }

  std::pmr::vector<Need> needs;
  SmallVector<ReservedWindow, 3> windows;
  std::uint8_t tenant = 0;
  bool is_in_force = false;
};

}  // namespace sluice::detail
