#include "place/write_back.hpp"

#include <fmt/format.h>

#include <boost/container/static_vector.hpp>

#include "request/errors.hpp"

namespace sluice::detail {

// If it turns out that nothing is owed, the review that says so is already in the post.
SLUICE_HOT_ENTRY void WriteBack::add(Copy& copy) {
  if (copy.writing_back) return;
  Datum& datum = *copy.datum;
  WriteBackStart start = datum.begin_write_back(copy);
  if (start.kind == WriteBackStart::Kind::needs_mirror) {
    if (const Status mirror = mirrors_.provide(datum); !mirror) return give_up(copy, mirror.error());
    start = datum.begin_write_back(copy);
  }
  if (start.kind != WriteBackStart::Kind::started) return;
  if (copy.is_stuck()) copy.failures = 0;
  copy.standing = Standing::owner;
  copy.writing_back = true;
  ground_.cache.residency.shelve(copy);
  downloads_.add(copy, copy.address(ground_.pool.base()), start.version, start.mirror);
}

void WriteBack::clean_windows(const Reservation& reservation) {
  reservation.for_each_victim([&](Copy& victim) {
    if (victim.shelf == Shelf::owned) add(victim);
  });
  downloads_.issue_unless_small();
}

SLUICE_HOT_ENTRY void WriteBack::conclude(Operation& batch) {
  Counters& counters = ground_.counters;
  const Status& outcome = batch.outcome;
  for (Use& use : batch.uses) {
    use.unlink();
    Copy& copy = *use.copy;
    Datum& datum = *copy.datum;
    const bool owed = !outcome && copy.standing == Standing::owner && datum.version() == use.version;
    if (!outcome) ++counters.failed_copies;
    copy.failures = owed ? copy.failures + 1 : 0;
    if (copy.is_stuck()) give_up(copy, outcome.error());

    copy.standing = datum.end_write_back(copy, use.version, outcome.ok());
    copy.writing_back = false;
    ++counters.write_backs;
    if (outcome.ok() && copy.standing != Standing::clean) ++counters.superseded_write_backs;
    const std::size_t room_bytes = copy.size_bytes;
    if (ground_.cache.residency.shelve(copy)) {
      ++counters.reclaimed_copies;
      counters.reclaimed_bytes += room_bytes;
    }
  }
}

SLUICE_RARE void WriteBack::give_up(Copy& copy, const Error& cause) {
  copy.failures = transfer_attempts;
  last_failure_ = failure(cause.code(), [&] {
    const Status stuck = flow_error(
        cause.code(), {}, *copy.datum,
        fmt::format("could not be written back, and stays on {}: {}", ground_.device_name, cause.what()));
    return Error(cause.code(), stuck.message(),
                 {.datum = stuck.error().datum(), .shortage = cause.shortage()});
  });
  copy.datum->give_up_write_back(last_failure_);
  ground_.agenda.note(Agenda::Item::room_changed);
}

SLUICE_RARE void WriteBack::retry_stuck_copies() {
  ground_.cache.residency.for_each([](Copy& copy) {
    if (copy.is_stuck()) copy.failures = 0;
  });
  last_failure_ = {};
  ground_.agenda.note(Agenda::Item::room_changed);
}

// The next admissions will probably evict about as much as the last one did. A copy with a next use is left
// alone: a farther one may yet take its place as the victim, and it could then be written again.
SLUICE_HOT_ENTRY void WriteBack::clean_next_victims() {
  constexpr std::size_t admissions_ahead = 2;
  constexpr std::size_t smallest_share = 8;
  constexpr std::size_t most_victims = 32;
  Cache& cache = ground_.cache;
  const std::size_t goal_bytes = std::min(admissions_ahead * cache.reserver.take_evicted_bytes(),
                                          cache.arena.capacity_bytes() / smallest_share);
  if (!cache.residency.has_owners_ranked_by_age()) return;
  boost::container::static_vector<Copy*, most_victims> next;
  Victims victims(cache.residency.racks(), {}, cache.policy.now());
  for (std::size_t bytes = 0; next.size() < most_victims;) {
    Copy* victim = victims.next();
    if (!victim || bytes + victim->size_bytes > goal_bytes) break;
    bytes += victim->size_bytes;
    next.push_back(victim);
  }
  for (Copy* victim : next) {
    if (victim->shelf == Shelf::owned && !victim->is_hinted && victim->failures == 0) add(*victim);
  }
}

// A copy that this device will never use again is stored exactly once, sooner or later, unless there is so
// much room that it is discarded or overwritten first.
SLUICE_RARE void WriteBack::clean_dead_copies() {
  constexpr std::size_t pressure_share = 4;
  const Arena& arena = ground_.cache.arena;
  while (Copy* copy = ground_.cache.residency.take_copy_worth_cleaning()) {
    if (copy->failures == 0 && arena.free_bytes() < arena.capacity_bytes() / pressure_share) add(*copy);
  }
}

}  // namespace sluice::detail
