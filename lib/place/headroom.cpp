#include "place/headroom.hpp"

#include <algorithm>
#include <boost/container/static_vector.hpp>

namespace sluice::detail {

// A load gains at most the time of the tasks that are queued ahead of it, so its victim must be well past
// those.
std::uint64_t Headroom::past_queued_work() const noexcept { return 2 * (lookahead_.running_tasks() + 1); }

std::optional<std::uint64_t> Headroom::settles_beyond(const Request& request) const noexcept {
  const bool is_worth_it = request.is_task() && !request.is_planned &&
                           ground_.cache.residency.racks().has_hints() && fetcher_.is_link_running_dry();
  return is_worth_it ? std::optional(past_queued_work()) : std::nullopt;
}

void Headroom::clear_windows(const Request& request, bool waits_for_running_work) {
  const Reservation& reservation = request.parking.reservation;
  if (!waits_for_running_work && request.is_task() && !request.is_planned) {
    reservation.for_each_victim([&](Copy& victim) { condemn(victim); });
  }
  write_back_.clean_windows(reservation);
}

// The next admissions will probably evict about as much as the last one did. Age is a steadier order than
// next uses are, so it is followed further. The pool's best victims need not be a tenant's, so none of theirs
// is condemned.
SLUICE_HOT_ENTRY void Headroom::clear_ahead() {
  constexpr std::size_t smallest_share = 8;
  constexpr std::uint64_t tasks_until_needed = 6;
  constexpr std::size_t most_victims = 32;
  Cache& cache = ground_.cache;
  Residency& residency = cache.residency;
  const std::size_t evicted_bytes = cache.reserver.take_evicted_bytes();
  const bool condemns = !is_planned_ && !cache.tenancy.is_shared() && residency.racks().has_hints();
  if (condemns ? residency.bytes(Shelf::owned) == 0 : !residency.has_owners_ranked_by_age()) return;

  const Moment now = cache.policy.now();
  const std::uint64_t beyond = condemns ? past_queued_work() + tasks_until_needed : 0;
  boost::container::static_vector<Copy*, most_victims> next;
  Victims victims(residency.racks(), {}, now, beyond);
  for (std::size_t bytes = 0; next.size() < most_victims;) {
    Copy* victim = victims.next();
    if (!victim) break;
    if (condemns && (victim->anchors > 0 || victim->earmarked || victim->kept > 0)) continue;
    bytes += victim->size_bytes;
    const std::size_t admissions_ahead = victim->is_hinted && condemns ? 1 : 2;
    if (bytes > std::min(admissions_ahead * evicted_bytes, cache.arena.capacity_bytes() / smallest_share)) {
      break;
    }
    if (condemns || !victim->is_hinted) next.push_back(victim);
  }
  for (Copy* victim : next) {
    condemn(*victim);
    if (victim->shelf == Shelf::owned && victim->failures == 0) write_back_.clean(*victim);
  }
}

void Headroom::condemn(Copy& copy) {
  if (copy.is_hinted && hint_of(copy).next_use != never) {
    ground_.cache.residency.racks().set_hint(copy, never);
  }
}

}  // namespace sluice::detail
