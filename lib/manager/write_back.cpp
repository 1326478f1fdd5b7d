#include "manager/write_back.hpp"

#include <fmt/format.h>

#include <boost/container/static_vector.hpp>

#include "manager/core.hpp"
#include "manager/device.hpp"
#include "manager/errors.hpp"

namespace sluice::detail {

// If it turns out that nothing is owed, the review that says so is already in the post.
void WriteBack::add(Copy& copy) {
  if (copy.writing_back) return;
  Datum& datum = *copy.datum;
  WriteBackStart start = datum.begin_write_back(copy);
  if (start.kind == WriteBackStart::Kind::needs_mirror) {
    if (const Status mirror = device_.core().provide_mirror(datum); !mirror) {
      return give_up(copy, mirror.error());
    }
    start = datum.begin_write_back(copy);
  }
  if (start.kind != WriteBackStart::Kind::started) return;
  if (copy.is_stuck()) copy.failures = 0;
  copy.standing = Standing::owner;
  copy.writing_back = true;
  device_.residency.shelve(copy);
  copies_.add(copy, start.version, start.mirror);
}

void WriteBack::conclude(Operation& batch, const Status& outcome) {
  Counters& counters = device_.counters;
  for (Use& use : batch.uses) {
    use.unlink();
    Copy& copy = *use.copy;
    Datum& datum = *copy.datum;
    const bool owed = !outcome && copy.standing == Standing::owner && datum.version() == use.version;
    if (!outcome) ++counters.failed_copies;
    copy.failures = owed ? copy.failures + 1 : 0;
    if (copy.is_stuck()) give_up(copy, outcome.error());

    Notices notices;
    copy.standing = datum.end_write_back(copy, use.version, outcome.ok(), notices);
    copy.writing_back = false;
    device_.core().publish(datum, notices);
    ++counters.write_backs;
    if (outcome.ok() && copy.standing != Standing::clean) ++counters.superseded_write_backs;

    const std::size_t room_bytes = copy.size_bytes;
    if (device_.residency.shelve(copy)) {
      ++counters.reclaimed_copies;
      counters.reclaimed_bytes += room_bytes;
    }
  }
}

SLUICE_RARE void WriteBack::give_up(Copy& copy, const Error& cause) {
  copy.failures = copy_attempts;
  const Error failure =
      flow_error(cause.code(), {}, *copy.datum,
                 fmt::format("could not be written back, and stays on {}: {}", device_.name(), cause.what()));
  last_failure_ =
      Error(failure.code(), failure.what(), {.datum = failure.datum(), .shortage = cause.shortage()});
  Notices notices;
  copy.datum->give_up_write_back(last_failure_, notices);
  device_.core().publish(*copy.datum, notices);
  device_.waiters.note_change();
}

void WriteBack::retry_stuck_copies() {
  for (Copy* copy : device_.residency.all()) {
    if (copy->is_stuck()) copy->failures = 0;
  }
  last_failure_ = {};
  device_.waiters.note_change();
}

// The next admissions will probably evict about as much as the last one did. A copy with a next use is left
// alone: a farther one may yet take its place as the victim, and it could then be written again.
SLUICE_HOT_ENTRY void WriteBack::clean_victims() {
  constexpr std::size_t admissions_ahead = 2;
  constexpr std::size_t smallest_share = 8;
  constexpr std::size_t most_victims = 32;
  const std::size_t goal_bytes = std::min(admissions_ahead * std::exchange(evicted_bytes_, 0),
                                          device_.arena.capacity_bytes() / smallest_share);
  if (device_.residency.list(Shelf::owned, false).empty()) return;

  boost::container::static_vector<Copy*, most_victims> next;
  Victims victims(device_.residency, device_.moment());
  for (std::size_t bytes = 0; next.size() < most_victims;) {
    Copy* victim = victims.next();
    if (!victim || bytes + victim->size_bytes > goal_bytes) break;
    bytes += victim->size_bytes;
    next.push_back(victim);
  }
  for (Copy* victim : next) {
    if (victim->shelf == Shelf::owned && !victim->hint && victim->failures == 0) add(*victim);
  }
}

// A copy that this device will never use again is stored exactly once, sooner or later, unless there is so
// much room that it is discarded or overwritten first.
void WriteBack::clean_dead(Copy& copy) {
  constexpr std::size_t pressure_share = 4;
  if (copy.failures == 0 && device_.arena.free_bytes() < device_.arena.capacity_bytes() / pressure_share) {
    add(copy);
  }
}

}  // namespace sluice::detail
