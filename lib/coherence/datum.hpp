// The coherence protocol: the state that all places share about one datum, and every transition of it.
//
// The value is present, or missing for one of four reasons. While it is present:
//   - a replica is *current* if it has the datum's version, and has *landed* once its bytes are all there;
//   - either the mirror is current, or one current replica is the *owner* and owes a write-back, or a
//     host grant is writing the mirror.
//
//   transition              made by               effect
//   begin_write             a granted writer      version + 1; its replica, or the host, alone is current
//   end_write               the writer's device   that replica has landed
//   begin_, end_fetch       a reader's device     its replica becomes current, then lands
//   begin_, end_write_back  the owner             the mirror becomes current, unless the version has moved
//   forfeit, detach         a replica's device    another landed replica is the owner, or the value is lost
//   close, discard, release the caller            may drop the value: version + 1, and nothing is current
//
// Only landed replicas are copied from, so every transfer is behind any unfinished writer. Each function
// takes the datum's lock and calls nothing; whoever must be told of the change is put in Notices, to be told
// afterwards.
#pragma once

#include <boost/container/small_vector.hpp>
#include <cstdint>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "sluice/data.hpp"
#include "sluice/error.hpp"
#include "support/intrusive.hpp"
#include "support/spin_lock.hpp"

namespace sluice::detail {

class Core;
struct ByHomeAddress;

using Version = std::uint64_t;
using DeviceId = std::uint16_t;
inline constexpr Version no_version = UINT64_MAX;
inline constexpr DeviceId no_device = UINT16_MAX;

// The part of a device copy that other places can see. Guarded by the datum's lock.
struct Replica {
  Replica(Datum& of, DeviceId on) noexcept : datum(&of), device(on) {}

  Datum* datum;
  Replica* next = nullptr;
  Version version = no_version;
  const DeviceId device;
  bool landed = false;
};

// Somebody who waits for a datum to change. It is woken once, at any change, and then looks again.
struct Waiter {
  Waiter* next_waiter = nullptr;
  bool needs_mirror = false;
  Status mirror_failure;  // Set when it is woken because the write-back that it needs was given up.
};

// What a transition leaves to be done once the lock is free.
struct News {
  Waiter* woken = nullptr;
  boost::container::small_vector<DeviceId, 4> reviewers;  // Each must call review() once.
  void* dead_mirror = nullptr;
  std::size_t dead_mirror_bytes = 0;
  bool value_lost = false;    // Counts as a review, so that the datum's name can still be read.
  bool unreferenced = false;  // The datum is to be destroyed.
};

// Most transitions leave no news, and then this costs one store.
class Notices {
 public:
  Notices() noexcept {}  // NOLINT(modernize-use-equals-default): `= default` would be deleted by the union.
  Notices(const Notices&) = delete;
  Notices& operator=(const Notices&) = delete;
  ~Notices() {
    if (any_) std::destroy_at(&news_);
  }

  [[nodiscard]] bool empty() const noexcept { return !any_; }
  News* operator->() noexcept {
    if (!std::exchange(any_, true)) std::construct_at(&news_);
    return &news_;
  }

 private:
  bool any_ = false;
  union {
    News news_;
  };
};

enum class Home : std::uint8_t { host, read_only_host, device, none };
enum class Standing : std::uint8_t { stale, clean, owner };

// The answer to most questions. Anything after `wait` is a refusal.
enum class Verdict : std::uint8_t {
  go,
  wait,  // The waiter, if one was given, has been enlisted.
  conflict,
  retired,
  read_only,
  unwritten,
  discarded,
  poisoned,
  lost,
};

// What an access finds when it opens.
struct Opening {
  bool behind_flush = false;  // A writer must pass await_flushes() before it is granted.
  bool current = false;
  Replica* replica = nullptr;
};

// How an access ends.
struct Closing {
  Replica* landed = nullptr;  // Written by work that has already ended.
  bool wrote_mirror = false;
  bool poison = false;
  bool push_out = false;  // Starts a flush that already has its turn.
  bool discard = false;
};

// A flush's place in the order of writers.
struct FlushTurn {
  bool behind_writer = false;
  std::uint16_t epoch = 0;
};

// What it costs to copy from each device, by id. 0 means that there is no link.
using LinkCosts = std::span<const std::uint64_t>;

struct Source {
  enum class Kind : std::uint8_t { already_here, mirror, peer };
  Verdict verdict = Verdict::go;
  Kind kind = Kind::already_here;
  DeviceId peer = no_device;
  Version version = no_version;
  void* mirror = nullptr;
};

struct WriteBackStart {
  enum class Kind : std::uint8_t { started, not_owed, later, needs_mirror };
  Kind kind = Kind::started;
  Version version = no_version;
  void* mirror = nullptr;
};

struct Review {
  Replica* replica = nullptr;
  Standing standing = Standing::stale;
  bool mirror_wanted = false;
  bool released = false;
};

class Datum : public SetHook<ByHomeAddress> {
 public:
  // What most data do without.
  struct Details {
    std::string name;
    Pitched layout;
    DeviceId home_device = no_device;
    void* home_memory = nullptr;
  };

  Datum(Core& core, Home home, void* host, std::size_t size_bytes,
        std::unique_ptr<const Details> details) noexcept;

  // What never changes.
  [[nodiscard]] Core& core() const noexcept { return core_; }
  [[nodiscard]] Home home() const noexcept { return home_; }
  [[nodiscard]] bool owns_mirror() const noexcept { return home_ == Home::device || home_ == Home::none; }
  [[nodiscard]] std::size_t size_bytes() const noexcept { return size_bytes_; }
  [[nodiscard]] std::string_view name() const noexcept {
    return details_ ? details_->name : std::string_view{};
  }
  [[nodiscard]] Pitched layout() const noexcept {
    return details_ ? details_->layout : Pitched{size_bytes_, 1, size_bytes_};
  }
  [[nodiscard]] DeviceId home_device() const noexcept { return details_ ? details_->home_device : no_device; }
  [[nodiscard]] bool is_at_home_on(DeviceId device) const noexcept {
    return home_ == Home::device && details_->home_device == device;
  }
  [[nodiscard]] void* home_memory() const noexcept {
    if (home_ == Home::device) return details_->home_memory;
    return home_ == Home::none ? nullptr : mirror_;
  }

  // Handles, and requests that open no access.
  void add_user() noexcept;
  void drop_user(Notices& notices);

  // Accesses. Opening one also finds the replica on `device`, to save taking the lock again.
  Verdict open(Mode mode, DeviceId device, Opening& found) noexcept;
  void close(Mode mode, const Closing& closing, Notices& notices);
  // Closes an access whose work on `replica` has ended, unless that could leave news.
  bool close_quietly(Mode mode, Replica& replica) noexcept;
  Verdict discard(Notices& notices);

  // Turns. A flush comes after the writer that is open when it starts, and before any later one.
  FlushTurn begin_flush() noexcept;
  void end_flush(FlushTurn turn, Notices& notices);
  Verdict await_turn(FlushTurn turn, Waiter& waiter) noexcept;
  Verdict await_no_access(Waiter& waiter) noexcept;
  Verdict await_flushes(Waiter* waiter) noexcept;
  Verdict await_no_writer(Waiter& waiter) noexcept;
  // False if the waiter has already been woken.
  bool withdraw(Waiter& waiter) noexcept;

  // Replicas. Only a replica's own device calls these.
  Replica* find(DeviceId device, bool& current) noexcept;
  void attach(Replica& replica) noexcept;
  void attach_home(Replica& replica) noexcept;
  void forfeit(Replica& replica, Notices& notices);
  void detach(Replica& replica, Notices& notices);
  Review review(DeviceId device) noexcept;
  void end_review(Notices& notices);

  // Writing. The host passes no replica, and must have passed lock_mirror().
  Version begin_write(Replica* replica, Notices& notices);
  void end_write(Replica& replica, Version version, Notices& notices);

  // Fetching. A `hint` gets a conflict if a writer is open. The replica must have no work in flight.
  Source begin_fetch(Replica& replica, LinkCosts links, bool hint, Waiter* waiter, Notices& notices);
  Standing end_fetch(Replica& replica, Version version, Source::Kind from, bool succeeded, Notices& notices);
  Replica* lendable(DeviceId device, Version version) noexcept;

  // The mirror.
  WriteBackStart begin_write_back(Replica& replica) noexcept;
  Standing end_write_back(Replica& replica, Version version, bool succeeded, Notices& notices);
  void give_up_write_back(const Status& failure, Notices& notices);
  Verdict await_mirror(Waiter* waiter, Notices& notices);
  Verdict lock_mirror(Waiter* waiter) noexcept;
  void unlock_mirror(Notices& notices);
  [[nodiscard]] void* mirror() noexcept;
  // False if there is one already.
  bool adopt_mirror(void* mirror) noexcept;

  // Retiring. Once released, the value is gone for good, and the home is free when nothing touches it.
  bool begin_retire() noexcept;
  void cancel_retire() noexcept;
  Verdict release(Waiter& waiter, Notices& notices);
  Verdict await_free_home(Waiter* waiter) noexcept;

  // Snapshots.
  [[nodiscard]] Version version() noexcept;
  [[nodiscard]] Verdict admits_flush() noexcept;
  [[nodiscard]] bool is_current_at(DeviceId device) noexcept;  // no_device means the mirror.
  void audit(std::vector<std::string>& faults);

 private:
  using Lock = std::lock_guard<SpinLock>;

  [[nodiscard]] bool accessed() const noexcept { return writer_open_ || readers_ > 0; }
  [[nodiscard]] Verdict value_for_newcomer() const noexcept {
    return discard_pending_ ? Verdict::discarded : value_;
  }
  [[nodiscard]] bool mirror_idle() const noexcept { return !mirror_filling_ && mirror_readers_ == 0; }
  [[nodiscard]] Replica* replica_on(DeviceId device) const noexcept;
  [[nodiscard]] Standing standing(const Replica& replica) const noexcept;
  [[nodiscard]] bool can_write_back() const noexcept;
  [[nodiscard]] const Replica* cheapest_peer(LinkCosts links) const noexcept;
  Verdict enlist(Waiter* waiter, bool needs_mirror = false) noexcept;
  void wake(Notices& notices) noexcept;
  void wake_all(Notices& notices) noexcept;
  void ask_to_review(DeviceId device, Notices& notices);
  void advance_version(const Replica* writer, Notices& notices);
  void drop_value(Verdict reason, Notices& notices);
  void hand_over(Replica& replica, Notices& notices);
  [[nodiscard]] bool needs_tidying() const noexcept;
  void tidy(Notices& notices);
  void tidy_unusual(Notices& notices);

  Core& core_;
  const std::size_t size_bytes_;
  const std::unique_ptr<const Details> details_;
  void* mirror_;  // Fixed if it is the caller's.
  Replica* replicas_ = nullptr;
  Waiter* waiters_ = nullptr;
  Version version_ = 0;
  std::uint32_t users_ = 1;
  std::uint32_t pending_reviews_ = 0;
  std::uint32_t readers_ = 0;
  std::uint32_t flushes_due_ = 0;
  std::uint32_t flushes_behind_writer_ = 0;
  std::uint16_t flush_epoch_ = 0;
  std::uint16_t mirror_readers_ = 0;  // At most one upload for each device.
  DeviceId owner_ = no_device;
  const Home home_;
  SpinLock lock_;
  Verdict value_;  // `go` while it is present.
  bool writer_open_ = false;
  bool mirror_current_ : 1;
  bool mirror_filling_ : 1 = false;
  bool mirror_wanted_ : 1 = false;
  bool mirror_locked_ : 1 = false;  // A host writer has it, so no transfer may start.
  // Until the open readers and the flushes that are due have had the value.
  bool discard_pending_ : 1 = false;
  bool retired_ : 1 = false;
  bool released_ : 1 = false;
};

}  // namespace sluice::detail
