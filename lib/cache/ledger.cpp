#include "cache/ledger.hpp"

#include <algorithm>

namespace sluice::detail {

void Ledger::open(Reservation& reservation) {
  reservation.is_in_force = true;
  in_force_.push_back(&reservation);
}

void Ledger::close(Reservation& reservation) {
  reservation.windows.clear();
  reservation.is_in_force = false;
  in_force_.erase(std::ranges::find(in_force_, &reservation));
}

SLUICE_RARE void Ledger::cancel(Reservation& reservation) {
  for (Need& need : reservation.needs) {
    if (need.keeps_copy()) --need.copy->kept;
    need.window = Need::no_window;
  }
  for (const Window& window : reservation.windows) arena_.unmark(window);
  close(reservation);
}

void Ledger::cancel_all() {
  while (!in_force_.empty()) cancel(*in_force_.back());
}

SLUICE_RARE void Ledger::break_over(const Copy& copy) {
  cancel(**std::ranges::find_if(in_force_, [&](const Reservation* each) { return each->covers(copy); }));
  agenda_.note(Agenda::Item::room_changed);
}

SLUICE_RARE void Ledger::forget(const Copy& copy) {
  for (Reservation* reservation : in_force_) {
    for (Need& need : reservation->needs) {
      if (need.copy == &copy) need.copy = nullptr;
    }
  }
}

}  // namespace sluice::detail
