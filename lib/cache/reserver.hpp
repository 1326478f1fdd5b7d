#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "cache/tenancy.hpp"
#include "cache/window_search.hpp"
#include "sluice/counters.hpp"

namespace sluice::detail {

// Finds the windows for a reservation, and evicts what is in them when it is committed.
class Reserver {
 public:
  // How far a search may go.
  struct Terms {
    Moment now;
    // Set for a guess at what will be needed. It spares the copies in use, and those whose next use is no
    // farther off than this.
    std::optional<std::uint64_t> spares_within = {};
    // Set if it is not to wait for running work, as long as idle copies that are farther off than this will
    // do.
    std::optional<std::uint64_t> settles_beyond = {};
    // Rather than wait for a victim's work, it takes idle copies that have no hint.
    bool settles_for_unhinted = false;
    bool is_first = false;       // Nobody is ahead, so it may evict its own copies if they split the arena.
    bool through_stuck = false;  // Only to learn whether stuck copies are what is in the way.
  };
  struct Survey {
    std::size_t new_bytes = 0;     // What anchoring all the needs would add to the bytes in use.
    std::size_t unheld_bytes = 0;  // What holding them would add to the bytes that are held.
    bool all_resident = true;
  };

  Reserver(Arena& arena, Ledger& ledger, Guesser& guesser, Residency& residency, Tenancy& tenancy,
           Counters& counters, Agenda& agenda, Lifeline& lifeline) noexcept
      : arena_(arena),
        ledger_(ledger),
        guesser_(guesser),
        residency_(residency),
        tenancy_(tenancy),
        counters_(counters),
        agenda_(agenda),
        missing_(&lifeline) {}

  // The best victim, if a reservation for one copy of this size would come to taking its place at once. It is
  // for a pool with no tenants.
  [[nodiscard]] Copy* equal_victim(std::size_t room_bytes, Moment now);
  void replace(Copy& victim, Datum& datum);

  // Finds the resident copies of a reservation that is not in force.
  Survey look_up(Reservation& reservation);
  // Follows look_up(). Returns whether the reservation is in force.
  bool reserve(Reservation& reservation, const Terms& terms);
  // Another task may have loaded a missing datum since the reservation was made, which then needs no room.
  void refresh(Reservation& reservation);
  // Its windows must be clear. Evicts what is in them, and gives the missing data copies there, which the
  // caller must anchor. Returns whether it evicted anything.
  bool commit(Reservation& reservation);

  // Since this was last asked.
  std::size_t take_evicted_bytes() noexcept { return std::exchange(evicted_bytes_, 0); }

 private:
  enum class Layout : std::uint8_t { window_each, one_window, one_window_moving_residents };

  bool waits_beside_unhinted_copies(const Reservation& reservation, const Terms& terms);
  bool reserve_within(Reservation& reservation, const Terms& terms, const Tenancy::Hunt& hunt);
  bool lay_out(Reservation& reservation, Layout layout, const Reach& reach, Moment now);
  bool clearings_may_hold_the_missing();
  bool place(Reservation& reservation, std::size_t size_bytes, WindowSearch& search, const Range& range,
             std::uint32_t& window);
  void evict(Copy& victim);
  void count_eviction(const Copy& victim);

  Arena& arena_;
  Ledger& ledger_;
  Guesser& guesser_;
  Residency& residency_;
  Tenancy& tenancy_;
  Counters& counters_;
  Agenda& agenda_;
  std::pmr::vector<Need*> missing_;
  std::size_t evicted_bytes_ = 0;
};

}  // namespace sluice::detail
