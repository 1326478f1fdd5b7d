#include "manager/reservation.hpp"

#include <algorithm>

#include "manager/device.hpp"
#include "support/check.hpp"

namespace sluice::detail {
namespace {

bool is_kept(const FlowState& flow) noexcept {
  return flow.room_bytes > 0 && flow.copy && flow.window == FlowState::no_window;
}

bool in_windows(const Request& request, const Copy& copy) noexcept {
  return std::ranges::any_of(request.parking.windows,
                             [&](const Window& window) { return window.contains(copy); });
}

}  // namespace

bool Reservation::swap_in(Request& request, FlowState& missing, std::size_t room_bytes) {
  if (device_.arena.best_fit(room_bytes)) return false;
  Copy* victim = Victims(device_.residency, device_.moment(request)).next();
  if (!victim || !victim->is_reclaimable() || victim->size_bytes != room_bytes) return false;
  for (const FlowState& flow : request.flows) {
    if (flow.copy == victim) return false;
  }
  count_eviction(request, *victim);
  device_.residency.reassign(*victim, *missing.datum);
  missing.copy = victim;
  return true;
}

std::size_t Reservation::look_up(Request& request, bool& all_resident) {
  std::size_t new_bytes = 0;
  all_resident = true;
  for (FlowState& flow : request.flows) {
    if (!request.looked_up) flow.copy = static_cast<Copy*>(flow.datum->find(device_.id(), flow.supplied));
    if (!flow.copy || flow.copy->pins == 0) new_bytes += flow.room_bytes;
    if (!flow.copy && flow.room_bytes > 0) all_resident = false;
  }
  request.looked_up = false;
  return new_bytes;
}

// A prefetch spares whatever is needed before the last of its own flows.
Reach Reservation::reach_of(const Request& request, bool through_stuck) const {
  Reach reach{.stuck = through_stuck};
  if (request.kind != Request::Kind::prefetch) return reach;
  const Position now = device_.moment(request).position;
  for (const FlowState& flow : request.flows) {
    const Position due = flow.hinted ? flow.next_use : never;
    reach.beyond = std::max(reach.beyond, due == never ? never - 1 : std::max(due, now) - now + 1);
  }
  return reach;
}

// Windows are chosen greedily, so one can spoil the next. The last layout cannot fail that way: with nothing
// held or claimed, the whole arena is one window.
bool Reservation::claim(Request& request, bool may_move, bool through_stuck) {
  Reach reach = reach_of(request, through_stuck);
  may_move &= request.kind != Request::Kind::prefetch;
  if (!device_.tenancy.is_shared()) return claim_within(request, reach, may_move, false);

  std::size_t missing_bytes = 0;
  for (const FlowState& flow : request.flows) missing_bytes += flow.copy ? 0 : flow.room_bytes;
  for (const Tenancy::Hunt& hunt : device_.tenancy.hunts(request, missing_bytes, may_move)) {
    reach.territory = hunt.territory;
    if (claim_within(request, reach, may_move, hunt.spares_reserves)) return true;
  }
  return false;
}

bool Reservation::claim_within(Request& request, Reach reach, bool may_move, bool spares_reserves) {
  const auto succeeds = [&](Layout layout) {
    if (!lay_out(request, layout, reach)) return false;
    if (spares_reserves && !device_.tenancy.spares_reserves(request)) unclaim(request);
    return request.parking.has_claim;
  };
  for (const bool in_use : {false, true}) {
    reach.in_use = in_use;
    if (succeeds(Layout::window_each)) return true;
    if (missing_.size() > 1 && succeeds(Layout::one_window)) return true;
    if (request.kind == Request::Kind::prefetch) return false;
  }
  return may_move && succeeds(Layout::one_window_moving_residents);
}

SLUICE_HOT_ENTRY bool Reservation::lay_out(Request& request, Layout layout, const Reach& reach) {
  request.parking.has_claim = true;
  missing_.clear();
  std::size_t missing_bytes = 0;
  for (FlowState& flow : request.flows) {
    if (flow.room_bytes == 0) continue;
    if (flow.copy && (layout != Layout::one_window_moving_residents || flow.copy->held_pins > 0)) {
      ++flow.copy->kept;
    } else {
      flow.window = 0;
      missing_.push_back(&flow);
      missing_bytes += flow.room_bytes;
    }
  }

  bool placed = true;
  if (layout == Layout::window_each) {
    const auto larger = [](const FlowState* a, const FlowState* b) {
      return a->room_bytes != b->room_bytes ? a->room_bytes > b->room_bytes : a < b;
    };
    if (missing_.size() > 1) std::ranges::sort(missing_, larger);
    placed = std::ranges::all_of(
        missing_, [&](FlowState* flow) { return place(request, flow->room_bytes, reach, flow->window); });
  } else if (missing_bytes > 0) {
    placed = place(request, missing_bytes, reach, missing_.front()->window);
  }
  if (!placed) {
    unclaim(request);
  } else if (layout == Layout::one_window_moving_residents) {
    for (FlowState* flow : missing_) {
      if (!flow->copy || in_windows(request, *flow->copy)) continue;
      flow->window = FlowState::no_window;
      ++flow->copy->kept;
    }
  }
  return placed;
}

// What is left over in a window that is already claimed costs nothing.
bool Reservation::place(Request& request, std::size_t size_bytes, const Reach& reach, std::uint32_t& window) {
  auto& windows = request.parking.windows;
  for (window = 0; window < windows.size(); ++window) {
    const std::size_t end = windows[window].begin() + windows[window].used_bytes + size_bytes;
    if (end > std::min(windows[window].last->end(), reach.territory.range.end)) continue;
    windows[window].used_bytes += size_bytes;
    return true;
  }
  const auto found =
      cheapest_window(device_.arena, device_.residency, size_bytes, reach, device_.moment(request));
  if (!found) return false;
  windows.push_back({device_.arena.claim(*found, size_bytes), size_bytes});
  return true;
}

SLUICE_RARE void Reservation::unclaim(Request& request) {
  for (FlowState& flow : request.flows) {
    if (is_kept(flow)) --flow.copy->kept;
    flow.window = FlowState::no_window;
  }
  for (const Window& window : request.parking.windows) device_.arena.unclaim(window);
  request.parking.windows.clear();
  request.parking.has_claim = false;
}

Reservation::Obstacle Reservation::clear_the_way(Request& request) {
  Obstacle worst = Obstacle::none;
  bool dirty = false;
  const auto each_victim = [&](auto visit) {
    for (const Window& window : request.parking.windows) {
      Arena::for_each(window, [&](Extent& extent) {
        if (!extent.is_hole) visit(static_cast<Copy&>(extent));
      });
    }
  };
  const auto assess = [&](const Copy& victim) {
    if (victim.is_reclaimable()) return;
    worst = std::max(worst, victim.pins > 0 ? Obstacle::running_work : Obstacle::write_back);
    if (victim.is_stuck()) worst = Obstacle::stuck_copy;
    dirty |= victim.shelf == Shelf::owned;
  };
  each_victim(assess);
  if (!dirty || worst == Obstacle::stuck_copy) return worst;

  each_victim([&](Copy& victim) {
    if (victim.shelf == Shelf::owned) device_.write_back.add(victim);
  });
  device_.write_back.issue_unless_small();
  // A write-back can end at once, and its copy can turn out to be stale, which revokes the claim.
  if (!request.parking.has_claim) return Obstacle::write_back;
  refresh(request);
  worst = Obstacle::none;
  each_victim(assess);
  return worst;
}

bool Reservation::is_complete(const Request& request) noexcept {
  return std::ranges::all_of(request.flows, [](const FlowState& flow) {
    return flow.copy || flow.room_bytes == 0 || flow.window != FlowState::no_window;
  });
}

void Reservation::refresh(Request& request) {
  for (FlowState& flow : request.flows) {
    auto* resident = static_cast<Copy*>(flow.datum->find(device_.id(), flow.supplied));
    if (flow.room_bytes > 0 && resident && !flow.copy) {
      flow.window = FlowState::no_window;
      ++resident->kept;
    }
    flow.copy = resident;
  }
}

void Reservation::evict(Request& request, Copy& victim) {
  ensure(victim.is_reclaimable(), "only clean copies are evicted");
  for (FlowState& flow : request.flows) {
    if (flow.copy != &victim) continue;
    flow.copy = nullptr;
    flow.supplied = false;
  }
  count_eviction(request, victim);
  device_.residency.forget(victim);
}

void Reservation::count_eviction(Request& request, const Copy& victim) {
  request.has_evicted = true;
  ++device_.counters.evictions;
  device_.write_back.note_eviction(victim.size_bytes);
}

SLUICE_HOT_ENTRY void Reservation::commit(Request& request) {
  for (const FlowState& flow : request.flows) {
    if (is_kept(flow)) --flow.copy->kept;
  }
  auto& windows = request.parking.windows;
  for (std::uint32_t index = 0; index < windows.size(); ++index) {
    if (std::ranges::find(request.flows, index, &FlowState::window) == request.flows.end()) {
      device_.arena.unclaim(windows[index]);
      continue;
    }
    const auto fill = [&](auto put) {
      for (FlowState& flow : request.flows) {
        if (flow.window == index) {
          put(*(flow.copy = &device_.residency.create(*flow.datum, flow.room_bytes, request.tenant)));
        }
      }
    };
    device_.arena.refill(windows[index], [&](Extent& old) { evict(request, static_cast<Copy&>(old)); }, fill);
  }
  windows.clear();
  request.parking.has_claim = false;
}

}  // namespace sluice::detail
