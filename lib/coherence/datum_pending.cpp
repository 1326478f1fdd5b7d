// The transitions of a datum whose value is *pending*: a sum that has partials, or a partial that has not
// been started. Accesses open as usual, and wait. A *maker*, which is a task of sluice's own, passes the gate
// and writes the value for them. A poisoning meanwhile dooms the value that is being made.
#include <mutex>

#include "coherence/change.hpp"

namespace sluice::detail {

SLUICE_RARE Verdict Datum::give_reduction() noexcept {
  const std::lock_guard lock(lock_);
  if (!life_.is_live()) return Verdict::retired;
  if (shape_.is_read_only()) return Verdict::read_only;
  if (life_.is_pending) return Verdict::conflict;
  life_.has_reduction = true;
  return Verdict::go;
}

SLUICE_RARE bool Datum::has_reduction() noexcept {
  const std::lock_guard lock(lock_);
  return life_.has_reduction;
}

// An earlier discard must not be taken for one of the sum.
SLUICE_RARE void Datum::make_pending() {
  Change change(*this);
  if (value_.is_doomed() && !life_.is_pending) drop_value(value_.presence_for_newcomer(), change);
  life_.is_pending = true;
}

SLUICE_RARE bool Datum::begin_making() noexcept {
  const std::lock_guard lock(lock_);
  if (!life_.is_pending || life_.is_being_made) return false;
  life_.is_being_made = true;
  ++users_;
  return true;
}

SLUICE_RARE Verdict Datum::open_as_maker(Mode mode, DeviceId device, Sighting& found) noexcept {
  const std::lock_guard lock(lock_);
  found.replica = value_.replica_on(device);
  found.is_current = value_.is_in(found.replica);
  return reads(mode) ? value_.presence() : Verdict::go;
}

SLUICE_RARE void Datum::close_as_maker(const Closing& closing) {
  Change change(*this);
  end_writing(closing);
  if (closing.poison && value_.presence() != Verdict::lost) drop_value(Verdict::poisoned, change);
  tidy(change);
}

SLUICE_RARE void Datum::end_making(bool has_failed, bool stays_pending) {
  Change change(*this);
  life_.is_pending = stays_pending;
  life_.is_spoilt |= has_failed;
  dismiss_makers(change);
}

SLUICE_RARE void Datum::give_up_making(const Status& failure) {
  Change change(*this);
  for (Subscriber* each = subscribers_; each; each = each->next_subscriber) {
    if (each->needs_making) each->wait_failure = failure;
  }
  dismiss_makers(change);
}

// These two run with the lock held.
SLUICE_RARE void Datum::dismiss_makers(Change& change) {
  life_.is_being_made = false;
  if (life_.is_spoilt && value_.presence() != Verdict::lost) drop_value(Verdict::poisoned, change);
  life_.is_spoilt = false;
  --users_;
  wake(change);
  tidy(change);
}

SLUICE_RARE void Datum::advance_version_for_maker(const Replica* writer, Change& change) {
  const bool stays_doomed = value_.is_doomed();
  advance_version(writer, Verdict::go, change);
  if (stays_doomed) value_.doom(Verdict::poisoned);
}

SLUICE_RARE Verdict Datum::await_made(Subscriber* subscriber) noexcept {
  const std::lock_guard lock(lock_);
  if (!life_.is_pending) return Verdict::go;
  subscribe(subscriber);
  if (subscriber) subscriber->needs_making = true;
  return Verdict::wait;
}

// A reader that was already open keeps its right to a value that another has discarded.
SLUICE_RARE Verdict Datum::look_again(Mode mode, bool& behind_flush) noexcept {
  const std::lock_guard lock(lock_);
  behind_flush = writes(mode) && gate_.has_due_flushes();
  if (!reads(mode)) return Verdict::go;
  return writes(mode) ? value_.presence_for_newcomer() : value_.presence();
}

SLUICE_RARE bool Datum::has_share() noexcept {
  const std::lock_guard lock(lock_);
  return life_.has_had_co_writer;
}

SLUICE_RARE void Datum::restart_if_ruined_unused() {
  Change change(*this);
  if (life_.has_had_co_writer || life_.is_pending || value_.is_present() || gate_.is_accessed()) return;
  drop_value(Verdict::unwritten, change);
  life_.is_pending = true;
}

SLUICE_RARE bool Datum::lacks_value() noexcept {
  const std::lock_guard lock(lock_);
  return is_blank(value_.presence());
}

}  // namespace sluice::detail
