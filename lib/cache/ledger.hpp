#pragma once

#include <vector>

#include "cache/reservation.hpp"
#include "dispatch/agenda.hpp"

namespace sluice::detail {

// The reservations that are in force in one pool. One can be cancelled behind its request's back, which finds
// out when it next looks.
class Ledger {
 public:
  Ledger(Arena& arena, Agenda& agenda, Lifeline& lifeline) noexcept
      : arena_(arena), agenda_(agenda), in_force_(&lifeline) {}

  [[nodiscard]] const std::pmr::vector<Reservation*>& in_force() const noexcept { return in_force_; }

  void open(Reservation& reservation);
  // Ends a reservation whose windows have been filled.
  void close(Reservation& reservation);
  // Gives back its windows, and the copies that it kept.
  void cancel(Reservation& reservation);
  void cancel_all();
  // Cancels the one that has earmarked this copy's room, and notes that the room has changed.
  void break_over(const Copy& copy);
  // For a kept copy that is about to be dropped.
  void forget(const Copy& copy);

 private:
  Arena& arena_;
  Agenda& agenda_;
  std::pmr::vector<Reservation*> in_force_;
};

}  // namespace sluice::detail
