// The coherence protocol: the state that all places share about one datum, and every transition of it.
//
// While there is a value, either the mirror is current, or a replica is the owner, or a host grant is writing
// the mirror.
//
//   transition              made by               effect
//   begin_write             a granted writer      version + 1; its replica, or the host, alone is current
//   end_write               the writer's device   that replica has landed
//   begin_, end_fetch       a reader's device     its replica becomes current, then lands
//   begin_, end_write_back  the owner             the mirror becomes current, unless the version has moved
//   answer_offer            a peer of the owner   its landed replica is the owner, or a write-back is wanted
//   begin_store             the host              the disk's replica becomes current, and end_fetch lands it
//   reclaim_mirror          the host              the disk is the owner, or a device is asked to be
//   forfeit, detach         a replica's device    another landed replica is the owner, or the value is lost
//   close, discard, retire  the caller            may drop the value: version + 1, and nothing is current
//
// Only landed replicas are copied from, so every transfer is behind any unfinished writer. Each function
// takes the datum's one lock, and calls nothing while it has it. Those who must hear of a change are sent
// mail afterwards, so a function that changes anything needs an open Scope.
#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "coherence/gate.hpp"
#include "coherence/herald.hpp"
#include "coherence/life.hpp"
#include "coherence/lodging.hpp"
#include "coherence/mirror.hpp"
#include "coherence/shape.hpp"
#include "coherence/value.hpp"
#include "support/intrusive.hpp"
#include "support/spin_lock.hpp"

namespace sluice::detail {

struct ByHomeAddress;

// What a device has of a datum.
struct Sighting {
  Replica* replica = nullptr;
  bool is_current = false;
};

// What an access finds when it opens.
struct Opening : Sighting {
  bool behind_flush = false;  // A writer must pass await_flushes() before it is granted.
};

// How an access ends.
struct Closing {
  Replica* replica = nullptr;
  bool has_landed = false;  // The work on that replica has already ended.
  bool wrote_mirror = false;
  bool poison = false;
  bool push_out = false;  // Begins a flush that is due at once.
  bool discard = false;
  bool was_granted = false;  // Only a co-writer need say.
};

struct Source {
  enum class Kind : std::uint8_t { already_here, mirror, peer, disk };
  Verdict verdict = Verdict::go;
  Kind kind = Kind::already_here;
  DeviceId peer = no_device;
  Version version = no_version;
  void* mirror = nullptr;
};

struct WriteBackStart {
  enum class Kind : std::uint8_t { started, started_to_disk, not_owed, later, blocked_on_host };
  Kind kind = Kind::started;
  Version version = no_version;
  void* mirror = nullptr;
};

struct Review {
  Replica* replica = nullptr;
  Standing standing = Standing::stale;
  bool mirror_wanted = false;
  bool retired = false;
  bool is_offered = false;           // The device must answer that,
  Offer mirror_offer = Offer::none;  // and this.
};

struct HostReview {
  Replica* room = nullptr;
  FileReplica* on_disk = nullptr;
  bool has_value = false;
  bool mirror_is_current = false;
  bool mirror_is_only_copy = false;  // And nothing is under way that could change that.
  bool was_used = false;
  bool disk_is_spent = false;  // Its replica lacks the value, and nothing touches it or is about to.
  bool read_is_owed = false;
  bool retired = false;
  std::optional<Position> next_use = {};
};

// Where a piece's value is, as its family needs to know.
struct Whereabouts {
  [[nodiscard]] bool is_dirty() const noexcept { return presence == Verdict::go && !is_at_home; }

  Verdict presence = Verdict::go;
  bool is_here = false;         // On the device that was asked about, or else in the mirror.
  bool is_on_host = false;      // Or on its disk.
  bool is_at_home = false;      // In the caller's host memory or file, with no writer to come.
  DeviceId device = no_device;  // One that has it.
};

// What came of trying to take a mirror back.
enum class Reclaiming : std::uint8_t {
  was_stale,
  was_evicted,
  later,  // A review will follow.
  only_copy,
};

class Datum : public SetHook<ByHomeAddress> {
 public:
  // `host` is the caller's memory, if its home is on the host. It starts with one user.
  Datum(Shape shape, void* host) noexcept
      : shape_(std::move(shape)), value_(!shape_.owns_mirror()), mirror_(host, !shape_.owns_mirror()) {}

  // What takes no lock.
  [[nodiscard]] Herald& herald() const noexcept { return shape_.herald(); }
  [[nodiscard]] const Shape& shape() const noexcept { return shape_; }
  [[nodiscard]] void* home_memory() const noexcept {
    if (shape_.home() == Home::device) return shape_.device_home();
    return shape_.owns_mirror() ? nullptr : mirror_.address();
  }

  // Handles, and requests that open no access.
  void add_user() noexcept;
  void drop_user();
  [[nodiscard]] bool has_one_user() noexcept;

  // Accesses, in datum_accesses.cpp with the turns. Opening one also finds the replica on `device`, to save
  // taking the lock again. It gives `wait` if it has opened, and the value is pending.
  Verdict open(Mode mode, DeviceId device, Opening& found) noexcept;
  // A shortcut for one that is no co-writer. If it returns false, it is for open() to decide.
  bool try_open_plainly(Mode mode, DeviceId device, Opening& found) noexcept;
  void close(Mode mode, const Closing& closing);
  void close_as_co_writer(const Closing& closing, bool has_turn);
  Verdict discard();
  Verdict poison();

  // Turns.
  FlushTurn begin_flush() noexcept;
  void end_flush(FlushTurn turn);
  Verdict await_turn(FlushTurn turn, Subscriber& subscriber) noexcept;
  Verdict await_no_access(Subscriber& subscriber) noexcept;
  Verdict await_flushes(Subscriber* subscriber) noexcept;
  Verdict await_no_writer(Subscriber& subscriber) noexcept;
  // False if its letter has already been sent.
  bool unsubscribe(Subscriber& subscriber) noexcept;

  // Replicas. Only a replica's own device calls these.
  Sighting find(DeviceId device) noexcept;
  void attach(Replica& replica) noexcept;
  void give_value_to_home(Replica& replica) noexcept;
  void forfeit(Replica& replica);
  void detach(Replica& replica);
  Review review(DeviceId device) noexcept;
  void end_review();
  // An owner cannot just name its heir, which may be about to drop a copy that it takes for clean.
  Standing answer_offer(Replica* replica, bool accepts);

  // Writing. The host passes no replica, and must have passed lock_mirror().
  Version begin_write(Replica* replica);
  void end_write(Replica& replica, Version version);

  // Fetching. A prefetch gets a conflict if a writer is in. The replica must have no work in flight.
  Source begin_fetch(Replica& replica, LinkCosts links, bool is_prefetch, Subscriber* subscriber);
  Standing end_fetch(Replica& replica, Version version, Source::Kind from, bool succeeded);
  Replica* lendable(DeviceId device, Version version) noexcept;

  // The mirror. An owner that `only_wants_room` offers its ownership to a peer instead, if one has the value.
  WriteBackStart begin_write_back(Replica& replica, bool only_wants_room);
  Standing end_write_back(Replica& replica, Version version, bool succeeded);
  // Fails those who wait for the value to reach the host, unless it is no longer the one of this `version`.
  void give_up_write_back(const Status& failure, std::optional<Version> version = {});
  // One that `yields_to_writer` gets a conflict if a writer is in.
  Verdict await_mirror(Subscriber* subscriber, bool yields_to_writer = false);
  // The same, but the disk will do.
  Verdict await_host(Subscriber* subscriber);
  // Only waits for the last writer to end, wherever the value then is.
  Verdict await_landing(Subscriber* subscriber) noexcept;
  Verdict lock_mirror(Subscriber* subscriber) noexcept;
  void unlock_mirror();
  [[nodiscard]] void* mirror() noexcept;

  // The host as a tier, in datum_tiers.cpp. These are for devices and subscribers.
  void note_next_use(std::optional<Position> position) noexcept;
  Standing answer_mirror_offer(Replica* replica, bool accepts);
  void end_claim();
  // Where the transfer that has just begun finds the disk's replica.
  [[nodiscard]] FileSpot spot_on_disk() noexcept;
  // And these are for the host. A host that `is_bounded` watches every mirror.
  HostReview review_for_host(bool is_bounded) noexcept;
  // Ends the asking, and returns false, if no mirror is needed any more.
  bool still_asks_for_mirror();
  void adopt_mirror(void* mirror, bool is_bounded);
  // The datum must have a replica on the disk.
  void bypass_mirror();
  // The caller's grants keep the mirror from being given, so the owner should look for room elsewhere.
  void note_mirror_blocked();
  // Returns the owner, which is to give up its write-back.
  DeviceId refuse_mirror() noexcept;
  // A request has come to need the mirror, which must not be offered until it leaves.
  void keep_mirror();
  void leave_mirror();
  Reclaiming reclaim_mirror(Offer offer);
  // For a context that is closing.
  void forfeit_mirror() noexcept;
  // Nothing, unless the mirror has the value and the disk lacks it. It ends with end_fetch().
  std::optional<Source> begin_store(FileReplica& replica) noexcept;
  Verdict await_file(Subscriber& subscriber);
  [[nodiscard]] bool is_on_a_device() noexcept;

  // Pending values, in datum_pending.cpp.
  Verdict give_reduction() noexcept;
  [[nodiscard]] bool has_reduction() noexcept;
  void make_pending();
  // False unless it is pending and nobody is making it. It has one more user until the making ends.
  bool begin_making() noexcept;
  Verdict open_as_maker(Mode mode, DeviceId device, Sighting& found) noexcept;
  void close_as_maker(const Closing& closing);
  void end_making(bool has_failed, bool stays_pending);
  // It stays pending, and those who wait for that fail.
  void give_up_making(const Status& failure);
  Verdict await_made(Subscriber* subscriber) noexcept;
  // What an open access finds once it has waited for that, or for its turn.
  Verdict look_again(Mode mode, bool& behind_flush) noexcept;
  [[nodiscard]] bool lacks_value() noexcept;
  // For a partial: whether a task has added into it. One that has none and has lost its value starts again.
  [[nodiscard]] bool has_share() noexcept;
  void restart_if_ruined_unused();

  // As a name or a piece in a family, in datum_family.cpp.
  void join_family() noexcept;
  [[nodiscard]] bool has_family() noexcept;
  void mark(Shape::Mark mark) noexcept;
  // For its open writer.
  void shrink(std::size_t used_bytes) noexcept;
  // A writer enters the gate, and a reader passes it. They are closed by close() and by nothing.
  Verdict open_as_piece(Mode mode, DeviceId device, Opening& found) noexcept;
  // These two are about the accesses in its gate. With `all`, readers are waited for too.
  [[nodiscard]] bool admits(Mode mode) noexcept;
  Verdict await_elders(Subscriber* subscriber, bool all) noexcept;
  // Waits until no transfer touches its host memory or file. If it `forsakes` its value, none will again.
  Verdict await_rest(Subscriber* subscriber, bool forsakes);
  void set_expendable(bool is_expendable) noexcept;
  [[nodiscard]] Whereabouts whereabouts(DeviceId device = no_device) noexcept;

  // Retiring.
  [[nodiscard]] bool is_live() noexcept;
  bool begin_retire() noexcept;
  void cancel_retire() noexcept;
  Verdict complete_retire(Subscriber& subscriber);
  Verdict await_free_home(Subscriber* subscriber) noexcept;

  // Snapshots.
  [[nodiscard]] Version version() noexcept;
  [[nodiscard]] Verdict admits_flush() noexcept;
  [[nodiscard]] bool is_current_at(DeviceId device) noexcept;  // no_device means the mirror.
  [[nodiscard]] bool is_plainly_at(DeviceId device) noexcept;  // The same, but false if it has a family.
  [[nodiscard]] std::size_t co_writers() noexcept;
  void audit(std::vector<std::string>& faults);

 private:
  class Change;

  [[nodiscard]] bool is_changing() const noexcept { return gate_.has_writer() || life_.is_pending; }
  [[nodiscard]] Verdict presence_once_made() const noexcept;
  [[nodiscard]] bool can_write_back() const noexcept;
  Verdict subscribe(Subscriber* subscriber, bool needs_mirror = false) noexcept;
  void wake(Change& change) noexcept;
  void wake_all(Change& change) noexcept;
  void ask_to_review(DeviceId device, Change& change);
  void tell_host(Change& change);
  void tell_watching_host(Change& change);
  WriteBackStart start_without_mirror(const Replica& owner, Change& change);
  bool end_offer(Change& change);
  void end_pass() noexcept;
  void give_claim() noexcept;
  [[nodiscard]] FileReplica* replica_on_disk() const noexcept;
  [[nodiscard]] bool has_landed_on_disk() const noexcept;
  void advance_version(const Replica* writer, Verdict presence, Change& change);
  void advance_version_for_maker(const Replica* writer, Change& change);
  void dismiss_makers(Change& change);
  void drop_value(Verdict reason, Change& change);
  void enter(Mode mode, DeviceId device, Opening& found) noexcept;
  void end_writing(const Closing& closing) noexcept;
  void leave(Mode mode, const Closing& closing, Change& change);
  void poison_for_writer(Change& change);
  void hand_over(Replica& replica, Change& change);
  void tidy(Change& change);
  void tidy_unusual(Change& change);

  // The counts sit in the padding of the parts, since a program can have millions of data.
  Shape shape_;
  Subscriber* subscribers_ = nullptr;
  [[no_unique_address]] Value value_;
  std::uint32_t users_ = 1;
  [[no_unique_address]] Mirror mirror_;
  Life life_;
  std::uint32_t pending_reviews_ = 0;
  [[no_unique_address]] Gate gate_;
  SpinLock lock_;
  Lodging lodging_;
};

static_assert(sizeof(Datum) <= 112);

}  // namespace sluice::detail
