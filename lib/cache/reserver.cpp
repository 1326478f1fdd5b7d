#include "cache/reserver.hpp"

#include <algorithm>

#include "support/check.hpp"

namespace sluice::detail {
namespace {

// Null if the best of its own class has another size, which is quicker to see.
SLUICE_RARE Copy* best_if_it_may_match(Racks& racks, std::size_t size_bytes, Moment now) {
  bool may_match = false;
  racks.for_each({}, [&](Rack& rack) {
    if (rack.least_bytes != std::bit_floor(size_bytes)) return;
    const Copy* best = RackWalk(rack, now).next();
    may_match = best && best->size_bytes == size_bytes;
  });
  return may_match ? Victims(racks, {}, now).next() : nullptr;
}

}  // namespace

Copy* Reserver::equal_victim(std::size_t room_bytes, Moment now) {
  if (arena_.holes().best_fit(room_bytes)) return nullptr;
  Rack* rack = residency_.racks().only_rack();
  Copy* victim =
      rack ? RackWalk(*rack, now).next() : best_if_it_may_match(residency_.racks(), room_bytes, now);
  return victim && victim->is_reclaimable() && victim->size_bytes == room_bytes ? victim : nullptr;
}

void Reserver::replace(Copy& victim, Datum& datum) {
  count_eviction(victim);
  residency_.reassign(victim, datum);
}

Reserver::Survey Reserver::look_up(Reservation& reservation) {
  Survey survey;
  for (Need& need : reservation.needs) {
    const Sighting found = need.datum->find(residency_.device());
    need.copy = static_cast<Copy*>(found.replica);
    need.is_current = found.is_current;
    if (!need.copy || need.copy->anchors == 0) survey.new_bytes += need.room_bytes;
    if (!need.copy || need.copy->holds == 0) survey.unheld_bytes += need.room_bytes;
    if (!need.copy && need.room_bytes > 0) survey.all_resident = false;
  }
  return survey;
}

SLUICE_RARE bool Reserver::reserve(Reservation& reservation, const Terms& terms) {
  if (!tenancy_.is_shared()) {
    return reserve_within(reservation, terms, {.is_thorough = true, .spares_shares = false});
  }
  const bool last_try = terms.is_first && !terms.spares_within;
  return std::ranges::any_of(tenancy_.hunts(reservation, last_try), [&](const Tenancy::Hunt& hunt) {
    return reserve_within(reservation, terms, hunt);
  });
}

bool Reserver::waits_beside_unhinted_copies(const Reservation& reservation, const Terms& terms) {
  return terms.settles_for_unhinted && residency_.racks().has_hints() &&
         residency_.has_idle_copies_ranked_by_age() &&
         reservation.obstacle() == Reservation::Obstacle::running_work;
}

// Windows are chosen greedily, so one can spoil the next. The last layout cannot fail that way: with nothing
// held or earmarked, the whole arena is one window.
bool Reserver::reserve_within(Reservation& reservation, const Terms& terms, const Tenancy::Hunt& hunt) {
  Reach reach{
      .stuck = terms.through_stuck, .beyond = terms.spares_within.value_or(0), .territory = hunt.territory};
  const auto succeeds = [&](Layout layout) {
    if (!lay_out(reservation, layout, reach, terms.now)) return false;
    if (hunt.spares_shares && !tenancy_.spares_shares(reservation)) ledger_.cancel(reservation);
    return reservation.is_in_force;
  };
  if (terms.settles_beyond) {
    const Reach usual = std::exchange(
        reach, {.only_idle = true, .beyond = *terms.settles_beyond, .territory = hunt.territory});
    if (succeeds(Layout::window_each)) return true;
    reach = usual;
  }
  // Otherwise copies from before the plan would stay for ever, while its tasks took turns in the rest of the
  // pool.
  const auto takes_unhinted_copies_if_it_can = [&] {
    ledger_.cancel(reservation);
    const Reach usual =
        std::exchange(reach, {.only_unhinted = true, .beyond = never, .territory = hunt.territory});
    const bool has_found = succeeds(Layout::window_each);
    reach = usual;
    return has_found || succeeds(Layout::window_each);
  };
  for (const bool in_use : {false, true}) {
    reach.in_use = in_use;
    reach.is_thorough = in_use && hunt.is_thorough;
    if (succeeds(Layout::window_each) &&
        (!waits_beside_unhinted_copies(reservation, terms) || takes_unhinted_copies_if_it_can())) {
      return true;
    }
    if (missing_.size() > 1 && succeeds(Layout::one_window)) return true;
    if (terms.spares_within) return false;
  }
  return terms.is_first && succeeds(Layout::one_window_moving_residents);
}

SLUICE_HOT_ENTRY bool Reserver::lay_out(Reservation& reservation, Layout layout, const Reach& reach,
                                        Moment now) {
  ledger_.open(reservation);
  missing_.clear();
  std::size_t missing_bytes = 0;
  for (Need& need : reservation.needs) {
    if (need.room_bytes == 0) continue;
    if (need.copy && (layout != Layout::one_window_moving_residents || need.copy->holds > 0)) {
      ++need.copy->kept;
    } else {
      need.window = 0;
      missing_.push_back(&need);
      missing_bytes += need.room_bytes;
    }
  }
  WindowSearch search(arena_, residency_, reach, now);
  const auto finds_place = [&](std::size_t size_bytes, std::uint32_t& window) {
    return place(reservation, size_bytes, search, reach.territory.range, window);
  };
  bool placed = true;
  if (layout == Layout::window_each) {
    const auto larger = [](const Need* a, const Need* b) {
      return a->room_bytes != b->room_bytes ? a->room_bytes > b->room_bytes : a < b;
    };
    if (missing_.size() > 1) std::ranges::sort(missing_, larger);
    placed = clearings_may_hold_the_missing() && std::ranges::all_of(missing_, [&](Need* need) {
               return finds_place(need->room_bytes, need->window);
             });
  } else if (missing_bytes > 0) {
    placed = finds_place(missing_bytes, missing_.front()->window);
  }
  if (!placed) {
    ledger_.cancel(reservation);
  } else if (layout == Layout::one_window_moving_residents) {
    for (Need* need : missing_) {
      if (!need->copy || reservation.covers(*need->copy)) continue;
      need->window = Need::no_window;
      ++need->copy->kept;
    }
  }
  return placed;
}

// Or a blocked request would find a window for its largest need again and again, only to give it back. The
// needs are in order of size.
bool Reserver::clearings_may_hold_the_missing() {
  constexpr std::size_t most_needs = 16;
  Clearings& clearings = residency_.clearings();
  for (std::size_t count = 2; count <= std::min(missing_.size(), most_needs) && clearings.is_kept();
       ++count) {
    if (!clearings.hold(count, missing_[count - 1]->room_bytes)) return false;
  }
  return true;
}

// What is left over in a window that is already earmarked costs nothing. Only the latest are tried, so that a
// task with many flows does not try them all for each.
bool Reserver::place(Reservation& reservation, std::size_t size_bytes, WindowSearch& search,
                     const Range& range, std::uint32_t& window) {
  constexpr std::size_t latest = 16;
  auto& windows = reservation.windows;
  for (window = static_cast<std::uint32_t>(windows.size() - std::min(windows.size(), latest));
       window < windows.size(); ++window) {
    const std::size_t end = windows[window].begin() + windows[window].used_bytes + size_bytes;
    if (end > std::min(windows[window].last->end(), range.end)) continue;
    windows[window].used_bytes += size_bytes;
    return true;
  }
  const auto found = search.cheapest(size_bytes);
  if (!found) return false;
  windows.push_back({arena_.earmark(*found, size_bytes), size_bytes});
  return true;
}

void Reserver::refresh(Reservation& reservation) {
  for (Need& need : reservation.needs) {
    const Sighting found = need.datum->find(residency_.device());
    auto* resident = static_cast<Copy*>(found.replica);
    if (need.room_bytes > 0 && resident && !need.copy) {
      need.window = Need::no_window;
      ++resident->kept;
    }
    need.copy = resident;
    need.is_current = found.is_current;
  }
}

SLUICE_HOT_ENTRY bool Reserver::commit(Reservation& reservation) {
  const std::uint64_t evictions_before = counters_.evictions;
  missing_.clear();
  for (Need& need : reservation.needs) {
    if (need.keeps_copy()) --need.copy->kept;
    if (need.has_window()) missing_.push_back(&need);
  }
  std::ranges::sort(missing_, {}, [](const Need* need) { return std::pair(need->window, need); });

  auto next = missing_.begin();
  for (std::uint32_t index = 0; index < reservation.windows.size(); ++index) {
    const auto is_next_here = [&] { return next != missing_.end() && (*next)->window == index; };
    if (!is_next_here()) {
      arena_.unmark(reservation.windows[index]);
      continue;
    }
    // A need that has both a window and a copy is being moved, and that copy is among the victims.
    const auto fill = [&](auto put) {
      for (; is_next_here(); ++next) {
        Need& need = **next;
        need.copy = &residency_.create(*need.datum, need.room_bytes, reservation.tenant);
        need.is_current = false;
        put(*need.copy);
        residency_.note_placed(*need.copy);
      }
    };
    arena_.refill(reservation.windows[index], [&](Extent& old) { evict(static_cast<Copy&>(old)); }, fill);
  }
  ledger_.close(reservation);
  return counters_.evictions > evictions_before;
}

void Reserver::evict(Copy& victim) {
  ensure(victim.is_reclaimable(), "only clean copies are evicted");
  count_eviction(victim);
  residency_.forget(victim);
}

void Reserver::count_eviction(const Copy& victim) {
  ++counters_.evictions;
  guesser_.note_evicted(victim);
  evicted_bytes_ += victim.size_bytes;
  agenda_.note(Agenda::Item::copies_evicted);
}

}  // namespace sluice::detail
