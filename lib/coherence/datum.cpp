#include "coherence/datum.hpp"

#include <mutex>
#include <utility>

#include "coherence/change.hpp"
#include "support/check.hpp"

namespace sluice::detail {

// Users

void Datum::add_user() noexcept {
  const std::lock_guard lock(lock_);
  ++users_;
}

void Datum::drop_user() {
  Change change(*this);
  --users_;
  tidy(change);
}

bool Datum::has_one_user() noexcept {
  const std::lock_guard lock(lock_);
  return users_ == 1;
}

// Replicas

Sighting Datum::find(DeviceId device) noexcept {
  const std::lock_guard lock(lock_);
  Replica* replica = value_.replica_on(device);
  return {replica, value_.is_in(replica)};
}

void Datum::attach(Replica& replica) noexcept {
  const std::lock_guard lock(lock_);
  value_.attach(replica);
}

void Datum::give_value_to_home(Replica& replica) noexcept {
  const std::lock_guard lock(lock_);
  value_.make_present();
  value_.give_to(replica);
  replica.landed = true;
}

void Datum::forfeit(Replica& replica) {
  Change change(*this);
  hand_over(replica, change);
  tidy(change);
}

void Datum::detach(Replica& replica) {
  Change change(*this);
  value_.detach(replica);
  if (lodging_.is_watched && replica.device < most_devices) [[unlikely]] {
    lodging_.was_used |= value_.is_in(&replica);
    tell_host(change);
  }
  hand_over(replica, change);
  tidy(change);
}

Review Datum::review(DeviceId device) noexcept {
  const std::lock_guard lock(lock_);
  Replica* replica = value_.replica_on(device);
  return {replica,
          value_.standing(replica),
          mirror_.is_wanted(),
          life_.is_retired(),
          value_.is_offered() && value_.owner() != device,
          lodging_.is_offered() ? lodging_.offer : Offer::none};
}

// An ownership never goes back, or two devices that both want the room could pass it to and fro for ever.
SLUICE_RARE Standing Datum::answer_offer(Replica* replica, bool accepts) {
  Change change(*this);
  if (value_.is_offered() && accepts && value_.has_landed_in(replica) && !replica->has_handed_over) {
    value_.replica_on(value_.owner())->has_handed_over = true;
    ask_to_review(value_.owner(), change);
    value_.give_to(*replica);
  } else if (value_.is_offered()) {
    value_.set_offered(false);
    mirror_.want();
  }
  tidy(change);
  return value_.standing(replica);
}

void Datum::end_review() {
  Change change(*this);
  --pending_reviews_;
  tidy(change);
}

// Writing

Version Datum::begin_write(Replica* replica) {
  Change change(*this);
  if (life_.is_being_made) [[unlikely]] {
    advance_version_for_maker(replica, change);
  } else {
    advance_version(replica, Verdict::go, change);
  }
  if (replica) {
    value_.give_to(*replica);
    replica->landed = false;
  }
  return value_.version();
}

void Datum::end_write(Replica& replica, Version version) {
  Change change(*this);
  if (replica.version != version) return;  // A later writer is chained behind this one.
  replica.landed = true;
  wake(change);
  tidy(change);
}

// Fetching

Source Datum::begin_fetch(Replica& replica, LinkCosts links, bool is_prefetch, Subscriber* subscriber) {
  Change change(*this);
  if (is_prefetch && is_changing()) return {Verdict::conflict};
  if (!value_.is_present()) return {value_.presence()};
  if (value_.is_in(&replica)) return {};
  const Replica* peer = value_.cheapest_source(links);
  const bool is_from_disk = !peer && !mirror_.is_current() && lodging_.is_bypassed && has_landed_on_disk();
  if (!peer && !mirror_.is_current() && !is_from_disk) {
    // An owner that can be read directly is only waiting for its writer, and need not go through the host.
    const bool through_host = !has_link(links, value_.owner());
    if (through_host) mirror_.want();
    tidy(change);
    return {subscribe(subscriber, through_host)};
  }
  // A source sends one copy at a time, so it is quicker to wait until there are more sources. Their number
  // then doubles with each round.
  constexpr std::size_t worth_a_round_bytes = 256 * KiB;
  if (peer && shape_.size_bytes() >= worth_a_round_bytes && value_.is_spreading(links)) {
    return {subscribe(subscriber)};
  }
  replica.version = value_.version();
  replica.landed = replica.has_handed_over = false;
  if (peer) return {Verdict::go, Source::Kind::peer, peer->device, value_.version()};
  mirror_.begin_upload();  // Which keeps the disk's replica in place too.
  tell_watching_host(change);
  if (is_from_disk) [[unlikely]] {
    lodging_.is_bypassed = false;
    return {Verdict::go, Source::Kind::disk, no_device, value_.version()};
  }
  return {Verdict::go, Source::Kind::mirror, no_device, value_.version(), mirror_.address()};
}

Standing Datum::end_fetch(Replica& replica, Version version, Source::Kind from, bool succeeded) {
  Change change(*this);
  if (from == Source::Kind::mirror) mirror_.end_upload();
  if (replica.version == version) {
    replica.landed = succeeded;
    if (!succeeded) replica.version = no_version;
  }
  if (lodging_.is_watched) [[unlikely]] {
    lodging_.was_used |= replica.device != on_disk;
    tell_host(change);
  }
  wake(change);
  tidy(change);
  return value_.standing(&replica);
}

Replica* Datum::lendable(DeviceId device, Version version) noexcept {
  const std::lock_guard lock(lock_);
  Replica* replica = value_.replica_on(device);
  return version == value_.version() && value_.has_landed_in(replica) ? replica : nullptr;
}

// The mirror

WriteBackStart Datum::begin_write_back(Replica& replica, bool only_wants_room) {
  using Kind = WriteBackStart::Kind;
  Change change(*this);
  if (value_.standing(&replica) != Standing::owner) return {Kind::not_owed};
  if (only_wants_room && !mirror_.is_wanted()) {
    if (lodging_.is_expendable) [[unlikely]] {
      drop_value(Verdict::discarded, change);
      return {Kind::not_owed};
    }
    if (lodging_.offer == Offer::accepted) {
      return {Kind::later};  // Or the two could pass it to and fro for ever.
    }
    if (const Replica* heir = value_.is_offered() ? nullptr : value_.any_landed(&replica)) {
      value_.set_offered(true);
      ask_to_review(heir->device, change);
    }
    if (value_.is_offered()) return {Kind::later};
  }
  if (!can_write_back()) {
    mirror_.want();
    return {Kind::later};
  }
  if (!mirror_.address() && shape_.size_bytes() > 0) return start_without_mirror(replica, change);
  mirror_.begin_fill();
  return {Kind::started, value_.version(), mirror_.address()};
}

Standing Datum::end_write_back(Replica& replica, Version version, bool succeeded) {
  Change change(*this);
  const bool has_value = succeeded && version == value_.version();
  const bool has_passed = mirror_.is_passing();
  mirror_.end_fill(has_value && !has_passed);
  if (has_value) {
    if (value_.owner() != replica.device) ask_to_review(value_.owner(), change);  // It took over meanwhile.
    value_.clear_owner();
  }
  if (lodging_.is_watched) [[unlikely]] {
    if (has_value) has_passed ? end_pass() : give_claim();
    lodging_.was_used = true;
    tell_host(change);
  }
  wake(change);
  tidy(change);
  return value_.standing(&replica);
}

void Datum::give_up_write_back(const Status& failure, std::optional<Version> version) {
  Change change(*this);
  if (version && *version != value_.version()) return;
  mirror_.stop_wanting();
  tell_watching_host(change);
  for (Subscriber* each = subscribers_; each; each = each->next_subscriber) {
    if (each->needs_mirror) each->wait_failure = failure;
  }
  wake(change);
}

Verdict Datum::await_mirror(Subscriber* subscriber, bool yields_to_writer) {
  Change change(*this);
  if (!value_.is_present() || mirror_.is_current()) return value_.presence();
  if (yields_to_writer && is_changing()) return Verdict::conflict;
  mirror_.want();
  tidy(change);
  return subscribe(subscriber, true);
}

Verdict Datum::await_host(Subscriber* subscriber) {
  Change change(*this);
  if (!value_.is_present() || mirror_.is_current() || has_landed_on_disk()) return value_.presence();
  mirror_.want();
  tidy(change);
  return subscribe(subscriber, true);
}

Verdict Datum::await_landing(Subscriber* subscriber) noexcept {
  const std::lock_guard lock(lock_);
  if (!value_.is_present() || mirror_.is_current() || value_.any_landed()) return value_.presence();
  return subscribe(subscriber);
}

Verdict Datum::lock_mirror(Subscriber* subscriber) noexcept {
  const std::lock_guard lock(lock_);
  if (!mirror_.is_idle()) return subscribe(subscriber);
  mirror_.lock();
  return Verdict::go;
}

void Datum::unlock_mirror() {
  Change change(*this);
  mirror_.unlock();
  tidy(change);
}

void* Datum::mirror() noexcept {
  const std::lock_guard lock(lock_);
  return mirror_.address();
}

// Retiring

bool Datum::is_live() noexcept {
  const std::lock_guard lock(lock_);
  return life_.is_live();
}

bool Datum::begin_retire() noexcept {
  const std::lock_guard lock(lock_);
  return life_.begin_retiring();
}

void Datum::cancel_retire() noexcept {
  const std::lock_guard lock(lock_);
  life_.cancel_retiring();
}

Verdict Datum::complete_retire(Subscriber& subscriber) {
  Change change(*this);
  if (!gate_.is_idle() || life_.is_being_made) return subscribe(&subscriber);
  life_.retire();
  life_.is_pending = false;
  drop_value(Verdict::discarded, change);
  tidy(change);
  return Verdict::go;
}

Verdict Datum::await_free_home(Subscriber* subscriber) noexcept {
  const std::lock_guard lock(lock_);
  const DeviceId keeper = shape_.is_in_file() ? on_disk : shape_.home_device();
  const bool untouched = keeper == no_device ? mirror_.is_idle() : !value_.replica_on(keeper);
  return life_.is_retired() && untouched ? Verdict::go : subscribe(subscriber);
}

// Snapshots

Version Datum::version() noexcept {
  const std::lock_guard lock(lock_);
  return value_.version();
}

Verdict Datum::admits_flush() noexcept {
  const std::lock_guard lock(lock_);
  if (!life_.is_live()) return Verdict::retired;
  return gate_.has_writer() || life_.has_family ? Verdict::go : presence_once_made();
}

bool Datum::is_current_at(DeviceId device) noexcept {
  const std::lock_guard lock(lock_);
  return device == no_device ? mirror_.is_current() : value_.is_in(value_.replica_on(device));
}

bool Datum::is_plainly_at(DeviceId device) noexcept {
  const std::lock_guard lock(lock_);
  if (life_.has_family) return false;
  return device == no_device ? mirror_.is_current() : value_.is_in(value_.replica_on(device));
}

std::size_t Datum::co_writers() noexcept {
  const std::lock_guard lock(lock_);
  return gate_.co_writers();
}

void Datum::audit(std::vector<std::string>& faults) {
  const std::lock_guard lock(lock_);
  const auto expect = [&](bool holds, const char* fault) {
    if (!holds) faults.push_back("'" + std::string(shape_.name()) + "': " + fault);
  };
  const bool has_owner = value_.owner() != no_device;
  if (!value_.is_present()) {
    expect(!has_owner && !mirror_.is_current(), "has no value, and yet an owner or a current mirror");
  } else if (mirror_.is_current()) {
    expect(!has_owner, "has an owner although its mirror is current");
  } else {
    expect(has_owner ? value_.is_in(value_.replica_on(value_.owner())) : mirror_.is_locked(),
           "its value is nowhere");
  }
  expect(!mirror_.is_current() || !mirror_.is_wanted(), "its mirror is wanted although it is current");
  expect(!mirror_.is_filling() || !mirror_.is_read(), "its mirror is read while it is being filled");
  expect(!mirror_.is_locked() || mirror_.is_idle(), "a transfer touches a mirror that the host is writing");
  expect(!gate_.has_writer() || !gate_.has_readers(), "has a writer and a reader open");
  expect(life_.is_pending || !life_.is_being_made, "is being made although it is not pending");
}

// What follows runs with the lock held.

Verdict Datum::presence_once_made() const noexcept {
  const Verdict presence = value_.presence_for_newcomer();
  return life_.is_pending && is_blank(presence) ? Verdict::go : presence;
}

bool Datum::can_write_back() const noexcept {
  return value_.has_landed_in(value_.replica_on(value_.owner())) && mirror_.is_idle() && !mirror_.is_locked();
}

Verdict Datum::subscribe(Subscriber* subscriber, bool needs_mirror) noexcept {
  if (subscriber) {
    subscriber->needs_mirror = needs_mirror;
    subscriber->needs_making = false;
    if (subscribers_) subscribers_->link = &subscriber->next_subscriber;
    subscriber->next_subscriber = std::exchange(subscribers_, subscriber);
    subscriber->link = &subscribers_;
  }
  return Verdict::wait;
}

// Moving them one by one reverses them, so they are woken in the order that they came.
SLUICE_RARE void Datum::wake_all(Change& change) noexcept {
  News& news = change.news();
  while (Subscriber* subscriber = subscribers_) {
    subscribers_ = std::exchange(subscriber->next_subscriber, news.woken);
    subscriber->link = nullptr;
    news.woken = subscriber;
  }
}

SLUICE_RARE void Datum::ask_to_review(DeviceId device, Change& change) {
  change.news().reviewers.push_back(device);
  ++pending_reviews_;
}

void Datum::advance_version(const Replica* writer, Verdict presence, Change& change) {
  for (const Replica* replica = value_.first_replica(); replica; replica = replica->next) {
    if (replica != writer && (value_.is_in(replica) || life_.is_retired())) {
      ask_to_review(replica->device, change);
    }
  }
  value_.advance(presence);
  mirror_.outdate();
  if (lodging_.is_watched) [[unlikely]] {
    lodging_.offer = Offer::none;
    lodging_.is_bypassed = false;
    tell_host(change);
  }
  wake(change);
}

SLUICE_RARE void Datum::drop_value(Verdict reason, Change& change) {
  advance_version(nullptr, reason, change);
  if (shape_.owns_mirror() && mirror_.address()) tell_host(change);
}

void Datum::hand_over(Replica& replica, Change& change) {
  replica.version = no_version;
  wake(change);
  if (value_.owner() != replica.device) return;
  if (Replica* heir = value_.any_landed()) {
    value_.give_to(*heir);
    return ask_to_review(heir->device, change);
  }
  drop_value(Verdict::lost, change);
  if (shape_.home() == Home::workspace || lodging_.is_expendable) return;
  change.news().value_lost = true;
  ++pending_reviews_;
}

SLUICE_RARE void Datum::tidy_unusual(Change& change) {
  if (mirror_.is_wanted() && !lodging_.is_asked_for && can_write_back()) {
    ask_to_review(value_.owner(), change);
  }
  if (!gate_.is_idle() || life_.is_being_made) return;
  const bool abandoned = users_ == 0;
  if (abandoned && !life_.is_retired()) {
    life_.retire();
    value_.doom();
  }
  if (value_.is_doomed()) drop_value(value_.presence_for_newcomer(), change);
  if (abandoned && !value_.first_replica() && pending_reviews_ == 0) {
    ensure(!subscribers_, "nobody waits for a datum that nobody holds");
    change.news().unreferenced = true;
  }
}

}  // namespace sluice::detail
