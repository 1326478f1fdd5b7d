// The transitions that give a datum a mirror, take it back, and move the value to the disk.
//
// To a datum the disk is a device with no links. It fetches from the mirror, becomes the owner when the
// mirror is taken back, and then owes a write-back, which is a read. A device that owns a value therefore
// never shares it with the disk.
#include <mutex>

#include "coherence/change.hpp"

namespace sluice::detail {

// For devices and subscribers

void Datum::note_next_use(std::optional<Position> position) noexcept {
  const std::lock_guard lock(lock_);
  lodging_.set_next_use(position);
}

SLUICE_RARE Standing Datum::answer_mirror_offer(Replica* replica, bool accepts) {
  Change change(*this);
  if (!lodging_.is_offered()) return value_.standing(replica);
  if (accepts && value_.has_landed_in(replica)) {
    lodging_.offer = Offer::accepted;
    value_.give_to(*replica);
    mirror_.outdate();
  } else {
    lodging_.offer = Offer::declined;
  }
  tell_host(change);
  return value_.standing(replica);
}

SLUICE_RARE void Datum::end_claim() {
  Change change(*this);
  mirror_.end_upload();
  --pending_reviews_;
  tell_watching_host(change);
  wake(change);
  tidy(change);
}

SLUICE_RARE FileSpot Datum::spot_on_disk() noexcept {
  const std::lock_guard lock(lock_);
  return replica_on_disk()->spot;
}

// For the host

HostReview Datum::review_for_host(bool is_bounded) noexcept {
  const std::lock_guard lock(lock_);
  FileReplica* stored = replica_on_disk();
  const bool is_quiet = mirror_.is_idle() && !lodging_.is_bypassed;
  const bool was_used = lodging_.was_used;
  if (was_used && lodging_.offer == Offer::declined) lodging_.offer = Offer::none;
  lodging_.was_used = lodging_.is_told = false;
  lodging_.is_watched = (is_bounded && mirror_.address()) || !is_quiet;
  const bool is_elsewhere =
      has_landed_on_disk() || (value_.any_landed() && lodging_.offer != Offer::declined);
  return {.room = value_.replica_on(in_host_cache),
          .on_disk = stored,
          .has_value = value_.is_present(),
          .mirror_is_current = mirror_.is_current(),
          .mirror_is_only_copy = mirror_.is_current() && is_quiet && !is_elsewhere,
          .was_used = was_used,
          .disk_is_spent = stored && !value_.is_in(stored) && is_quiet,
          .read_is_owed = value_.owner() == on_disk && mirror_.is_wanted() && !lodging_.is_asked_for,
          .retired = life_.is_retired(),
          .next_use = lodging_.next_use()};
}

bool Datum::still_asks_for_mirror() {
  Change change(*this);
  if (mirror_.is_wanted() && !mirror_.address()) return true;
  lodging_.is_asked_for = false;
  tidy(change);
  return false;
}

void Datum::adopt_mirror(void* mirror, bool is_bounded) {
  Change change(*this);
  mirror_.adopt(mirror);
  lodging_.is_asked_for = lodging_.is_bypassed = false;
  lodging_.is_watched |= is_bounded;
  if (is_bounded || !value_.is_present()) tell_host(change);  // In case it is no longer wanted.
  tidy(change);
}

// Those who wanted a value that is on the disk are devices, which now fetch it from there.
SLUICE_RARE void Datum::bypass_mirror() {
  Change change(*this);
  lodging_.is_asked_for = false;
  lodging_.is_bypassed = mirror_.is_wanted();
  lodging_.is_watched = true;
  if (value_.owner() == on_disk) {
    mirror_.stop_wanting();
    wake(change);
  }
  tell_host(change);
  tidy(change);
}

SLUICE_RARE void Datum::note_mirror_blocked() {
  Change change(*this);
  if (!lodging_.is_blocked && value_.owner() < most_devices) ask_to_review(value_.owner(), change);
  lodging_.is_blocked = true;
}

SLUICE_RARE DeviceId Datum::refuse_mirror() noexcept {
  const std::lock_guard lock(lock_);
  lodging_.is_asked_for = false;
  mirror_.stop_wanting();
  return value_.owner();
}

void Datum::keep_mirror() {
  Change change(*this);
  end_offer(change);
}

void Datum::leave_mirror() {
  Change change(*this);
  if (lodging_.is_watched || !value_.is_present()) tell_host(change);
}

// Only a device can say that it will keep its copy, whereas the disk is the host's own.
Reclaiming Datum::reclaim_mirror(Offer offer) {
  Change change(*this);
  lodging_.is_watched = true;
  if (!mirror_.is_idle() || mirror_.is_wanted() || lodging_.is_offered()) return Reclaiming::later;
  if (lodging_.is_expendable && mirror_.is_current()) drop_value(Verdict::discarded, change);
  const bool has_value = mirror_.is_current();
  if (has_value && !has_landed_on_disk()) {
    const Replica* heir = value_.any_landed();
    if (!heir || offer == Offer::none || lodging_.offer == Offer::declined) return Reclaiming::only_copy;
    lodging_.offer = offer;
    ask_to_review(heir->device, change);
    return Reclaiming::later;
  }
  if (has_value) value_.give_to(*replica_on_disk());
  mirror_.give_up();
  lodging_.is_watched = false;
  const bool was_handed_over = end_offer(change);
  return has_value || was_handed_over ? Reclaiming::was_evicted : Reclaiming::was_stale;
}

void Datum::forfeit_mirror() noexcept {
  const std::lock_guard lock(lock_);
  mirror_.give_up();
  lodging_ = {};
}

std::optional<Source> Datum::begin_store(FileReplica& replica) noexcept {
  const std::lock_guard lock(lock_);
  if (!mirror_.is_current() || mirror_.is_locked() || value_.is_in(&replica)) return std::nullopt;
  if (lodging_.is_offered()) lodging_.offer = Offer::none;
  replica.version = value_.version();
  replica.landed = false;
  mirror_.begin_upload();
  return Source{Verdict::go, Source::Kind::mirror, no_device, value_.version(), mirror_.address()};
}

Verdict Datum::await_file(Subscriber& subscriber) {
  Change change(*this);
  if (!value_.is_present() || has_landed_on_disk()) return value_.presence();
  if (lodging_.is_offered()) lodging_.offer = Offer::none;
  if (!mirror_.is_current()) mirror_.want();
  tidy(change);
  return subscribe(&subscriber, true);
}

bool Datum::is_on_a_device() noexcept {
  const std::lock_guard lock(lock_);
  return value_.any_landed(replica_on_disk()) != nullptr;
}

// What follows runs with the lock held.

FileReplica* Datum::replica_on_disk() const noexcept {
  return static_cast<FileReplica*>(value_.replica_on(on_disk));
}

bool Datum::has_landed_on_disk() const noexcept { return value_.has_landed_in(replica_on_disk()); }

SLUICE_RARE void Datum::tell_host(Change& change) {
  if (lodging_.is_told) return;
  lodging_.is_told = true;
  ask_to_review(in_host_cache, change);
}

SLUICE_RARE WriteBackStart Datum::start_without_mirror(const Replica& owner, Change& change) {
  if (lodging_.is_bypassed && owner.device != on_disk) {
    lodging_.is_bypassed = false;
    mirror_.begin_fill(true);
    return {WriteBackStart::Kind::started_to_disk, value_.version()};
  }
  mirror_.want();
  if (!lodging_.is_asked_for) {
    lodging_.is_asked_for = change.news().asks_for_mirror = true;
    lodging_.is_blocked = false;
    ++pending_reviews_;
  }
  return {lodging_.is_blocked ? WriteBackStart::Kind::blocked_on_host : WriteBackStart::Kind::later};
}

// Returns whether it had been accepted. The device has not cleaned its copy since then, and may want to.
bool Datum::end_offer(Change& change) {
  if (std::exchange(lodging_.offer, Offer::none) != Offer::accepted) return false;
  if (value_.owner() < most_devices) ask_to_review(value_.owner(), change);
  return true;
}

// A request on the host that came meanwhile asks again for the mirror, when it wakes.
SLUICE_RARE void Datum::end_pass() noexcept {
  mirror_.stop_wanting();
  value_.give_to(*replica_on_disk());
  replica_on_disk()->landed = true;
}

SLUICE_RARE void Datum::give_claim() noexcept {
  Subscriber* first = subscribers_;
  while (first && !first->needs_mirror) first = first->next_subscriber;
  if (!first) return;
  first->claimed = this;
  mirror_.begin_upload();
  ++pending_reviews_;
}

}  // namespace sluice::detail
