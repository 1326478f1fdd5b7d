#include "coherence/datum.hpp"

#include <utility>

#include "support/check.hpp"

namespace sluice::detail {

Datum::Datum(Core& core, Home home, void* host, std::size_t size_bytes,
             std::unique_ptr<const Details> details) noexcept
    : core_(core),
      size_bytes_(size_bytes),
      details_(std::move(details)),
      mirror_(host),
      home_(home),
      value_(owns_mirror() ? Verdict::unwritten : Verdict::go),
      mirror_current_(!owns_mirror()) {}

// Users and accesses

void Datum::add_user() noexcept {
  const Lock lock(lock_);
  ++users_;
}

void Datum::drop_user(Notices& notices) {
  const Lock lock(lock_);
  --users_;
  tidy(notices);
}

Verdict Datum::open(Mode mode, DeviceId device, Opening& found) noexcept {
  const Lock lock(lock_);
  if (retired_) return Verdict::retired;
  if (writes(mode)) {
    if (home_ == Home::read_only_host) return Verdict::read_only;
    if (accessed()) return Verdict::conflict;
    if (reads(mode) && value_for_newcomer() != Verdict::go) return value_for_newcomer();
    writer_open_ = true;
    found.behind_flush = flushes_due_ > 0;
  } else {
    if (writer_open_) return Verdict::conflict;
    if (value_for_newcomer() != Verdict::go) return value_for_newcomer();
    ++readers_;
  }
  found.replica = replica_on(device);
  found.current = found.replica && found.replica->version == version_;
  return Verdict::go;
}

void Datum::close(Mode mode, const Closing& closing, Notices& notices) {
  const Lock lock(lock_);
  if (writes(mode)) {
    writer_open_ = false;
    if (closing.landed && closing.landed->version == version_) closing.landed->landed = true;
    if (closing.wrote_mirror) {
      mirror_locked_ = false;
      mirror_current_ = true;
    }
    if (closing.poison && value_ != Verdict::lost) drop_value(Verdict::poisoned, notices);
    if (flushes_behind_writer_ > 0) {
      flushes_due_ += std::exchange(flushes_behind_writer_, 0);
      ++flush_epoch_;
    }
  } else {
    --readers_;
  }
  if (closing.push_out) ++flushes_due_;
  if (closing.discard) discard_pending_ = true;
  if (!accessed()) wake(notices);
  tidy(notices);
}

bool Datum::close_quietly(Mode mode, Replica& replica) noexcept {
  const Lock lock(lock_);
  if (waiters_ || needs_tidying()) return false;
  if (writes(mode)) {
    if (flushes_behind_writer_ > 0 || replica.version != version_) return false;
    writer_open_ = false;
    replica.landed = true;
  } else {
    --readers_;
  }
  return true;
}

Verdict Datum::discard(Notices& notices) {
  const Lock lock(lock_);
  if (retired_) return Verdict::retired;
  if (home_ == Home::read_only_host) return Verdict::read_only;
  if (accessed()) return Verdict::conflict;
  discard_pending_ = true;
  tidy(notices);
  return Verdict::go;
}

// Turns

FlushTurn Datum::begin_flush() noexcept {
  const Lock lock(lock_);
  ++(writer_open_ ? flushes_behind_writer_ : flushes_due_);
  return {writer_open_, flush_epoch_};
}

void Datum::end_flush(FlushTurn turn, Notices& notices) {
  const Lock lock(lock_);
  --(turn.behind_writer && turn.epoch == flush_epoch_ ? flushes_behind_writer_ : flushes_due_);
  if (flushes_due_ == 0) wake(notices);
  tidy(notices);
}

Verdict Datum::await_turn(FlushTurn turn, Waiter& waiter) noexcept {
  const Lock lock(lock_);
  return turn.behind_writer && turn.epoch == flush_epoch_ ? enlist(&waiter) : Verdict::go;
}

Verdict Datum::await_no_access(Waiter& waiter) noexcept {
  const Lock lock(lock_);
  return accessed() ? enlist(&waiter) : Verdict::go;
}

Verdict Datum::await_flushes(Waiter* waiter) noexcept {
  const Lock lock(lock_);
  return flushes_due_ > 0 ? enlist(waiter) : Verdict::go;
}

Verdict Datum::await_no_writer(Waiter& waiter) noexcept {
  const Lock lock(lock_);
  if (retired_) return Verdict::retired;
  return writer_open_ ? enlist(&waiter) : value_for_newcomer();
}

bool Datum::withdraw(Waiter& waiter) noexcept {
  const Lock lock(lock_);
  for (Waiter** link = &waiters_; *link; link = &(*link)->next_waiter) {
    if (*link != &waiter) continue;
    *link = waiter.next_waiter;
    return true;
  }
  return false;
}

// Replicas

Replica* Datum::find(DeviceId device, bool& current) noexcept {
  const Lock lock(lock_);
  Replica* replica = replica_on(device);
  current = replica && replica->version == version_;
  return replica;
}

void Datum::attach(Replica& replica) noexcept {
  const Lock lock(lock_);
  replica.next = std::exchange(replicas_, &replica);
}

void Datum::attach_home(Replica& replica) noexcept {
  const Lock lock(lock_);
  replica.version = version_;
  replica.landed = true;
  owner_ = replica.device;
  value_ = Verdict::go;
}

void Datum::forfeit(Replica& replica, Notices& notices) {
  const Lock lock(lock_);
  hand_over(replica, notices);
  tidy(notices);
}

void Datum::detach(Replica& replica, Notices& notices) {
  const Lock lock(lock_);
  Replica** link = &replicas_;
  while (*link != &replica) link = &(*link)->next;
  *link = replica.next;
  hand_over(replica, notices);
  tidy(notices);
}

Review Datum::review(DeviceId device) noexcept {
  const Lock lock(lock_);
  Replica* replica = replica_on(device);
  return {replica, replica ? standing(*replica) : Standing::stale, mirror_wanted_, released_};
}

void Datum::end_review(Notices& notices) {
  const Lock lock(lock_);
  --pending_reviews_;
  tidy(notices);
}

// Writing

Version Datum::begin_write(Replica* replica, Notices& notices) {
  const Lock lock(lock_);
  advance_version(replica, notices);
  value_ = Verdict::go;
  if (replica) {
    replica->version = version_;
    replica->landed = false;
    owner_ = replica->device;
  }
  return version_;
}

void Datum::end_write(Replica& replica, Version version, Notices& notices) {
  const Lock lock(lock_);
  if (replica.version != version) return;  // A later writer is chained behind this one.
  replica.landed = true;
  wake(notices);
  tidy(notices);
}

// Fetching

Source Datum::begin_fetch(Replica& replica, LinkCosts links, bool hint, Waiter* waiter, Notices& notices) {
  const Lock lock(lock_);
  if (hint && writer_open_) return {Verdict::conflict};
  if (value_ != Verdict::go) return {value_};
  if (replica.version == version_) return {};

  const Replica* peer = cheapest_peer(links);
  if (!peer && !mirror_current_) {
    // An owner that can be read directly is only waiting for its writer, and need not go through the host.
    const bool through_host = owner_ >= links.size() || links[owner_] == 0;
    if (through_host) mirror_wanted_ = true;
    tidy(notices);
    return {enlist(waiter, through_host)};
  }
  replica.version = version_;
  replica.landed = false;
  if (peer) return {Verdict::go, Source::Kind::peer, peer->device, version_};
  ++mirror_readers_;
  return {Verdict::go, Source::Kind::mirror, no_device, version_, mirror_};
}

Standing Datum::end_fetch(Replica& replica, Version version, Source::Kind from, bool succeeded,
                          Notices& notices) {
  const Lock lock(lock_);
  if (from == Source::Kind::mirror) --mirror_readers_;
  if (replica.version == version) {
    replica.landed = succeeded;
    if (!succeeded) replica.version = no_version;
  }
  wake(notices);
  tidy(notices);
  return standing(replica);
}

Replica* Datum::lendable(DeviceId device, Version version) noexcept {
  const Lock lock(lock_);
  Replica* replica = replica_on(device);
  return replica && version == version_ && replica->version == version_ && replica->landed ? replica
                                                                                           : nullptr;
}

// The mirror

WriteBackStart Datum::begin_write_back(Replica& replica) noexcept {
  using Kind = WriteBackStart::Kind;
  const Lock lock(lock_);
  if (standing(replica) != Standing::owner) return {Kind::not_owed};
  if (!can_write_back()) {
    mirror_wanted_ = true;
    return {Kind::later};
  }
  if (!mirror_ && size_bytes_ > 0) return {Kind::needs_mirror};
  mirror_wanted_ = false;
  mirror_filling_ = true;
  return {Kind::started, version_, mirror_};
}

Standing Datum::end_write_back(Replica& replica, Version version, bool succeeded, Notices& notices) {
  const Lock lock(lock_);
  mirror_filling_ = false;
  if (succeeded && version == version_) {
    if (owner_ != replica.device) ask_to_review(owner_, notices);  // It took over during the copy.
    mirror_current_ = true;
    mirror_wanted_ = false;
    owner_ = no_device;
  }
  wake(notices);
  tidy(notices);
  return standing(replica);
}

void Datum::give_up_write_back(const Status& failure, Notices& notices) {
  const Lock lock(lock_);
  mirror_wanted_ = false;
  for (Waiter* waiter = waiters_; waiter; waiter = waiter->next_waiter) {
    if (waiter->needs_mirror) waiter->mirror_failure = failure;
  }
  wake(notices);
}

Verdict Datum::await_mirror(Waiter* waiter, Notices& notices) {
  const Lock lock(lock_);
  if (value_ != Verdict::go || mirror_current_) return value_;
  mirror_wanted_ = true;
  tidy(notices);
  return enlist(waiter, true);
}

Verdict Datum::lock_mirror(Waiter* waiter) noexcept {
  const Lock lock(lock_);
  if (!mirror_idle()) return enlist(waiter);
  mirror_locked_ = true;
  return Verdict::go;
}

void Datum::unlock_mirror(Notices& notices) {
  const Lock lock(lock_);
  mirror_locked_ = false;
  tidy(notices);
}

void* Datum::mirror() noexcept {
  const Lock lock(lock_);
  return mirror_;
}

bool Datum::adopt_mirror(void* mirror) noexcept {
  const Lock lock(lock_);
  if (mirror_) return false;
  mirror_ = mirror;
  return true;
}

// Retiring

bool Datum::begin_retire() noexcept {
  const Lock lock(lock_);
  if (retired_) return false;
  retired_ = true;
  return true;
}

void Datum::cancel_retire() noexcept {
  const Lock lock(lock_);
  retired_ = released_;
}

Verdict Datum::release(Waiter& waiter, Notices& notices) {
  const Lock lock(lock_);
  if (accessed() || flushes_due_ > 0) return enlist(&waiter);
  released_ = true;
  drop_value(Verdict::discarded, notices);
  tidy(notices);
  return Verdict::go;
}

Verdict Datum::await_free_home(Waiter* waiter) noexcept {
  const Lock lock(lock_);
  const bool untouched = home_ == Home::device ? !replica_on(home_device()) : mirror_idle();
  return released_ && untouched ? Verdict::go : enlist(waiter);
}

// Snapshots

Version Datum::version() noexcept {
  const Lock lock(lock_);
  return version_;
}

Verdict Datum::admits_flush() noexcept {
  const Lock lock(lock_);
  if (retired_) return Verdict::retired;
  return writer_open_ ? Verdict::go : value_for_newcomer();
}

bool Datum::is_current_at(DeviceId device) noexcept {
  const Lock lock(lock_);
  if (device == no_device) return mirror_current_;
  const Replica* replica = replica_on(device);
  return replica && replica->version == version_;
}

void Datum::audit(std::vector<std::string>& faults) {
  const Lock lock(lock_);
  const auto expect = [&](bool holds, const char* fault) {
    if (!holds) faults.push_back("'" + std::string(name()) + "': " + fault);
  };
  const Replica* owner = replica_on(owner_);
  if (value_ != Verdict::go) {
    expect(owner_ == no_device && !mirror_current_, "has no value, and yet an owner or a current mirror");
  } else if (mirror_current_) {
    expect(owner_ == no_device, "has an owner although its mirror is current");
    expect(!mirror_filling_, "its mirror is current while it is being filled");
  } else {
    expect(owner ? owner->version == version_ : owner_ == no_device && mirror_locked_,
           "its value is nowhere");
  }
  expect(!mirror_filling_ || mirror_readers_ == 0, "its mirror is read while it is being filled");
  expect(!mirror_locked_ || mirror_idle(), "a transfer touches a mirror that the host is writing");
  expect(!writer_open_ || readers_ == 0, "has a writer and a reader open");
}

// What follows runs with the lock held.

Replica* Datum::replica_on(DeviceId device) const noexcept {
  Replica* replica = replicas_;
  while (replica && replica->device != device) replica = replica->next;
  return replica;
}

Standing Datum::standing(const Replica& replica) const noexcept {
  if (replica.version != version_) return Standing::stale;
  return owner_ == replica.device ? Standing::owner : Standing::clean;
}

// An upload of an older value may still be reading the mirror for a task on another device.
bool Datum::can_write_back() const noexcept {
  const Replica* owner = replica_on(owner_);
  return owner && owner->landed && mirror_idle() && !mirror_locked_;
}

const Replica* Datum::cheapest_peer(LinkCosts links) const noexcept {
  const Replica* best = nullptr;
  for (const Replica* replica = replicas_; replica; replica = replica->next) {
    if (replica->version != version_ || !replica->landed) continue;
    if (replica->device >= links.size() || links[replica->device] == 0) continue;
    if (!best || links[replica->device] < links[best->device]) best = replica;
  }
  return best;
}

Verdict Datum::enlist(Waiter* waiter, bool needs_mirror) noexcept {
  if (waiter) {
    waiter->needs_mirror = needs_mirror;
    waiter->next_waiter = std::exchange(waiters_, waiter);
  }
  return Verdict::wait;
}

inline void Datum::wake(Notices& notices) noexcept {
  if (waiters_) [[unlikely]] {
    wake_all(notices);
  }
}

// Moving them one by one reverses them, so they are woken in the order that they came.
SLUICE_RARE void Datum::wake_all(Notices& notices) noexcept {
  while (Waiter* waiter = waiters_) {
    waiters_ = std::exchange(waiter->next_waiter, notices->woken);
    notices->woken = waiter;
  }
}

SLUICE_RARE void Datum::ask_to_review(DeviceId device, Notices& notices) {
  notices->reviewers.push_back(device);
  ++pending_reviews_;
}

void Datum::advance_version(const Replica* writer, Notices& notices) {
  for (const Replica* replica = replicas_; replica; replica = replica->next) {
    if (replica != writer && (replica->version == version_ || released_)) {
      ask_to_review(replica->device, notices);
    }
  }
  ++version_;
  discard_pending_ = false;
  owner_ = no_device;
  mirror_current_ = false;
  mirror_wanted_ = false;
  wake(notices);
}

SLUICE_RARE void Datum::drop_value(Verdict reason, Notices& notices) {
  advance_version(nullptr, notices);
  value_ = reason;
}

void Datum::hand_over(Replica& replica, Notices& notices) {
  replica.version = no_version;
  wake(notices);
  if (owner_ != replica.device) return;
  for (const Replica* heir = replicas_; heir; heir = heir->next) {
    if (heir->version != version_ || !heir->landed) continue;
    owner_ = heir->device;
    return ask_to_review(owner_, notices);
  }
  drop_value(Verdict::lost, notices);
  notices->value_lost = true;
  ++pending_reviews_;
}

inline bool Datum::needs_tidying() const noexcept {
  return users_ == 0 || value_ != Verdict::go || discard_pending_ || mirror_wanted_;
}

// Does whatever the last transition has made possible.
inline void Datum::tidy(Notices& notices) {
  if (needs_tidying()) [[unlikely]] {
    tidy_unusual(notices);
  }
}

SLUICE_RARE void Datum::tidy_unusual(Notices& notices) {
  if (mirror_wanted_ && can_write_back()) ask_to_review(owner_, notices);
  if (accessed() || flushes_due_ > 0) return;
  const bool abandoned = users_ == 0;
  if (abandoned && !released_) {
    retired_ = released_ = true;
    discard_pending_ = true;
  }
  if (discard_pending_) drop_value(Verdict::discarded, notices);
  if (value_ != Verdict::go && owns_mirror() && mirror_ && mirror_idle()) {
    notices->dead_mirror = std::exchange(mirror_, nullptr);
    notices->dead_mirror_bytes = size_bytes_;
  }
  if (abandoned && !replicas_ && pending_reviews_ == 0) {
    ensure(!waiters_, "nobody waits for a datum that nobody holds");
    notices->unreferenced = true;
  }
}

}  // namespace sluice::detail
