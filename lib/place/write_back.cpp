#include "place/write_back.hpp"

#include <fmt/format.h>

#include "request/errors.hpp"

namespace sluice::detail {

// If it turns out that nothing is owed, the review that says so is already in the post.
SLUICE_HOT_ENTRY void WriteBack::begin(Copy& copy, bool only_wants_room) {
  if (copy.writing_back) return;
  Datum& datum = *copy.datum;
  using Kind = WriteBackStart::Kind;
  const WriteBackStart start = datum.begin_write_back(copy, only_wants_room);
  if (start.kind == Kind::blocked_on_host && !copy.is_stuck()) [[unlikely]] {
    copy.failures = transfer_attempts;
    ground_.agenda.note(Agenda::Item::room_changed);
  }
  if (start.kind != Kind::started && start.kind != Kind::started_to_disk) return;
  if (copy.is_stuck()) copy.failures = 0;
  copy.standing = Standing::owner;
  copy.writing_back = true;
  ground_.cache.residency.shelve(copy);
  void* address = copy.address(ground_.pool.base());
  if (start.kind == Kind::started_to_disk) [[unlikely]] {
    return downloads_.add(copy, address, start.version, datum.spot_on_disk());
  }
  downloads_.add(copy, address, start.version, start.mirror);
}

void WriteBack::clean_windows(const Reservation& reservation) {
  reservation.for_each_victim([&](Copy& victim) {
    if (victim.shelf == Shelf::owned) clean(victim);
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

// If the refusal is out of date, those who wait for the value or its room ask again.
SLUICE_RARE void WriteBack::note_refusal(const MirrorRefusal& refusal) {
  auto* copy = static_cast<Copy*>(refusal.datum.find(ground_.cache.residency.device()).replica);
  const bool still_holds = refusal.datum.version() == refusal.version && !refusal.datum.mirror();
  if (still_holds && copy && copy->standing == Standing::owner && !copy->writing_back) {
    give_up(*copy, refusal.cause.error());
  } else {
    if (copy && copy->is_stuck()) copy->failures = 0;
    refusal.datum.give_up_write_back({});
    ground_.agenda.note(Agenda::Item::room_changed);
  }
  refusal.datum.end_review();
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

// A copy that this device will never use again is stored exactly once, sooner or later, unless there is so
// much room that it is discarded or overwritten first.
SLUICE_RARE void WriteBack::clean_dead_copies() {
  constexpr std::size_t pressure_share = 4;
  const Arena& arena = ground_.cache.arena;
  while (Copy* copy = ground_.cache.residency.take_copy_worth_cleaning()) {
    if (copy->failures == 0 && arena.free_bytes() < arena.capacity_bytes() / pressure_share) clean(*copy);
  }
}

}  // namespace sluice::detail
