// The transitions that open and close a datum's accesses, and that give flushes their turns.
#include <mutex>
#include <utility>

#include "coherence/change.hpp"

namespace sluice::detail {

// Accesses

bool Datum::try_open_plainly(Mode mode, DeviceId device, Opening& found) noexcept {
  const std::lock_guard lock(lock_);
  if (!life_.is_ordinary() || (writes(mode) && shape_.is_read_only()) || !gate_.admits(mode)) return false;
  if (reads(mode) && value_.presence_for_newcomer() != Verdict::go) return false;
  enter(mode, device, found);
  return true;
}

// A sum that has no value starts from nothing.
SLUICE_RARE Verdict Datum::open(Mode mode, DeviceId device, Opening& found) noexcept {
  const std::lock_guard lock(lock_);
  if (!life_.is_live()) return Verdict::retired;
  if (writes(mode) && shape_.is_read_only()) return Verdict::read_only;
  if (life_.has_family) return Verdict::in_family;
  if (!gate_.admits(mode) && !gate_.has_co_writers_like(mode)) return Verdict::conflict;
  const Verdict presence = presence_once_made();
  if (reads(mode) && presence != Verdict::go && (mode != Mode::add || !is_blank(presence))) return presence;
  enter(mode, device, found);
  if (is_unordered(mode)) gate_.join_co_writers(mode);
  return life_.is_pending ? Verdict::wait : Verdict::go;
}

void Datum::close(Mode mode, const Closing& closing) {
  Change change(*this);
  leave(mode, closing, change);
}

// One that lacks the turn must not take the value from under another, so its poison waits for the last.
SLUICE_RARE void Datum::close_as_co_writer(const Closing& closing, bool has_turn) {
  Change change(*this);
  life_.has_had_co_writer |= closing.was_granted;
  if (gate_.leave_co_writers()) return leave(Mode::update, closing, change);
  end_writing(closing);
  if (closing.poison) has_turn ? poison_for_writer(change) : value_.spoil_next();
  if (closing.push_out) gate_.begin_push_out();
  tidy(change);
}

Verdict Datum::discard() {
  Change change(*this);
  if (!life_.is_live()) return Verdict::retired;
  if (shape_.is_read_only()) return Verdict::read_only;
  if (life_.has_family) return Verdict::in_family;
  const bool owes_merge = life_.is_being_made || (life_.is_pending && gate_.has_due_flushes());
  if (gate_.is_accessed() || owes_merge) return Verdict::conflict;
  life_.is_pending = false;
  value_.doom();
  tidy(change);
  return Verdict::go;
}

Verdict Datum::poison() {
  Change change(*this);
  if (!life_.is_live()) return Verdict::retired;
  if (shape_.is_read_only()) return Verdict::read_only;
  if (life_.has_family) return Verdict::in_family;
  if (gate_.has_writer()) {
    value_.spoil_next();
  } else if (value_.presence() != Verdict::lost) {
    value_.doom(Verdict::poisoned);
  }
  tidy(change);
  return Verdict::go;
}

// Turns

FlushTurn Datum::begin_flush() noexcept {
  const std::lock_guard lock(lock_);
  return gate_.begin_flush();
}

void Datum::end_flush(FlushTurn turn) {
  Change change(*this);
  const bool was_due = gate_.is_due(turn);
  gate_.end_flush(turn);
  if (was_due && !gate_.has_due_flushes()) wake(change);
  tidy(change);
}

Verdict Datum::await_turn(FlushTurn turn, Subscriber& subscriber) noexcept {
  const std::lock_guard lock(lock_);
  return gate_.is_due(turn) ? Verdict::go : subscribe(&subscriber);
}

Verdict Datum::await_no_access(Subscriber& subscriber) noexcept {
  const std::lock_guard lock(lock_);
  return gate_.is_accessed() ? subscribe(&subscriber) : Verdict::go;
}

Verdict Datum::await_flushes(Subscriber* subscriber) noexcept {
  const std::lock_guard lock(lock_);
  return gate_.has_due_flushes() ? subscribe(subscriber) : Verdict::go;
}

Verdict Datum::await_no_writer(Subscriber& subscriber) noexcept {
  const std::lock_guard lock(lock_);
  if (!life_.is_live()) return Verdict::retired;
  if (gate_.has_writer()) return subscribe(&subscriber);
  return life_.is_pending ? Verdict::conflict : value_.presence_for_newcomer();
}

bool Datum::unsubscribe(Subscriber& subscriber) noexcept {
  const std::lock_guard lock(lock_);
  if (!subscriber.link) return false;
  if (subscriber.next_subscriber) subscriber.next_subscriber->link = subscriber.link;
  *std::exchange(subscriber.link, nullptr) = subscriber.next_subscriber;
  return true;
}

// What follows runs with the lock held.

void Datum::enter(Mode mode, DeviceId device, Opening& found) noexcept {
  gate_.enter(mode);
  found.behind_flush = writes(mode) && gate_.has_due_flushes();
  found.replica = value_.replica_on(device);
  found.is_current = value_.is_in(found.replica);
}

void Datum::leave(Mode mode, const Closing& closing, Change& change) {
  if (writes(mode)) {
    end_writing(closing);
    if (value_.take_spoiling() || closing.poison) poison_for_writer(change);
  }
  gate_.leave(mode);
  if (closing.push_out) gate_.begin_push_out();
  if (closing.discard) value_.doom();
  if (subscribers_ && !gate_.is_accessed()) wake_all(change);
  tidy(change);
}

// A writer that was never granted has left the value whole, and the flushes that came before it are owed
// that. But one that came after it must not get it.
SLUICE_RARE void Datum::poison_for_writer(Change& change) {
  if (value_.presence() == Verdict::lost) return;
  if (life_.is_being_made) {
    life_.is_spoilt |= gate_.has_flushes_behind_writer();
    return value_.doom(Verdict::poisoned);
  }
  if (gate_.has_due_flushes() && !gate_.has_flushes_behind_writer()) return value_.doom(Verdict::poisoned);
  drop_value(Verdict::poisoned, change);
}

}  // namespace sluice::detail
