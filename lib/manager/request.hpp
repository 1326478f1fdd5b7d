// A request's life. Each step is taken by its place's manager, with the token held, except where it says so.
//
//   turn       a prefetch, flush or retire waits for open accesses
//   parked     it waits for room (devices only)
//   supplying  it has its room, and waits for values
//   granted    the caller has the grant, and ends it from any thread
//   running    the device has its work
//   pushing    its push-outs are on their way to the host
//
// Stages may be skipped. Before `granted`, it can be aborted. It then ends with exactly one call of `done`,
// or of `on_grant` if it is an acquire that was never granted.
#pragma once

#include <atomic>
#include <boost/container/small_vector.hpp>
#include <cstdint>
#include <string>
#include <vector>

#include "coherence/datum.hpp"
#include "dispatch/scope.hpp"
#include "memory/arena.hpp"
#include "observe/journal.hpp"
#include "sluice/context.hpp"

namespace sluice::detail {

class Manager;
struct Copy;
struct Operation;
struct Live;
struct AwaitingOperation;
struct Parked;

inline constexpr std::size_t few_flows = 16;  // Up to here, comparing every pair is quicker than hashing.

// One datum of a request, with repeats merged.
struct FlowState : FlowFields {
  static constexpr std::uint32_t no_window = UINT32_MAX;

  // Opens its access, and finds its copy on `device`.
  Verdict open_on(DeviceId device) noexcept;

  bool behind_flush = false;
  bool supplied = false;  // Its value is there, or is queued where a stream can wait for it.
  bool flushing = false;
  bool locked_mirror = false;
  bool open = false;
  Copy* copy = nullptr;
  void* address = nullptr;
  Version written = no_version;

  // Only set for a request that looks for room.
  std::size_t room_bytes = 0;        // What it takes of this device's pool.
  std::uint32_t window = no_window;  // The claimed window that it will be put in.
};

struct ClaimedWindow : Window {
  std::size_t used_bytes = 0;
};

// What a request keeps while it is parked.
struct Parking {
  boost::container::small_vector<ClaimedWindow, 3> windows;
  std::uint64_t examined_epoch = 0;
  SpanId span = no_span;
  std::uint32_t overtaken = 0;
  bool has_claim = false;
  bool counted = false;
  bool retried_write_backs = false;
};

struct Request : Waiter, ListHook<Live>, LooseHook<AwaitingOperation>, SetHook<Parked> {
  enum class Kind : std::uint8_t { acquire, submit, prefetch, flush, retire, resize, limit, release_memory };
  enum class Stage : std::uint8_t { turn, parked, supplying, granted, running, pushing };
  enum class Ending : std::uint8_t { on_stream, now, failed, stream_refused };

  // A callback that is due. It goes to the caller's executor, if there is one.
  template <void (Request::*Call)() noexcept>
  struct Delivery final : Job {
    explicit Delivery(Request& of) noexcept : request(of) {}
    void run() noexcept override { request.dispatch(Call); }
    [[nodiscard]] const void* owner() const noexcept override { return &request.core(); }
    Request& request;
  };

  Request(Manager& owner, std::uint32_t index) noexcept : manager(owner), slot(index) {}

  [[nodiscard]] const Core& core() const noexcept;
  [[nodiscard]] bool is_task() const noexcept { return kind == Kind::acquire || kind == Kind::submit; }
  [[nodiscard]] FlowState* flow_at(std::size_t index) noexcept;

  // Takes in the caller's flows, on the calling thread, and opens a task's accesses.
  // If it returns false, `outcome` says why.
  bool take_flows(Flows given);

  // For when `first` could not be opened, and the flows before it were. Returns false.
  bool refuse_accesses(FlowState& first, Verdict reason);
  void close_granted_accesses();
  void close_ungranted_accesses(bool poison);
  // Ends its flushes, and an errand's hold on its data.
  void let_go_of_data();
  void note_end(const Result<Event>& event) {
    if (event) [[likely]] {
      released_event = event.value();
    } else {
      note_no_event(event.error());
    }
  }
  // Whether its work had ended by the time that its grant did.
  [[nodiscard]] bool ended_with_grant() const noexcept {
    return released_event == Event::none && prerequisites.empty();
  }

  void deliver_grant() noexcept;
  void deliver_outcome() noexcept;
  // Whether this thread is in the callback that was given the grant.
  [[nodiscard]] bool is_inside_delivery() const noexcept {
    return Scope::is_running(grant_delivery) && !executor && !delivered.load(std::memory_order_relaxed);
  }
  // The last party to let go returns the request to its pool.
  void let_go() noexcept;

  Manager& manager;
  const std::uint32_t slot;
  Request* next_spare = nullptr;
  std::uint64_t serial = 0;
  // The serial while the manager has it, and otherwise 0. Guarded by the token.
  std::uint64_t live_serial = 0;

  Kind kind = Kind::acquire;
  Stage stage = Stage::turn;
  const Executor* executor = nullptr;
  bool wants_landed = false;
  bool blocks_caller = false;
  bool has_evicted = false;
  bool has_position = false;
  bool has_commands = false;
  bool follows_readers = false;  // A flush that also waits for the open readers.
  bool looked_up = false;        // The flows' copies were found during this visit to the manager.
  std::uint8_t tenant = 0;
  int priority = 0;
  Position position = 0;
  std::string name;
  std::vector<FlowState> flows;
  std::vector<std::uint32_t> flow_of_index;  // Empty if the flows are as they were given.
  std::size_t room_bytes = 0;                // The sum over the flows, or the capacity that a resize wants.
  FlushTurn flush_turn;

  Datum* awaited_datum = nullptr;
  Status outcome;
  SpanId span = no_span;  // Of a task, in the journal.
  Parking parking;

  // What a stream must wait for. Fixed while the request is granted, so that the grant's holder can read it.
  std::vector<Operation*> prerequisites;
  std::size_t stream_index = 0;

  // Written by whoever ends the grant.
  Stream ordered_stream;
  bool ordered = false;
  bool may_have_work = false;  // False while it has only been ordered on streams that capture.
  Ending ending = Ending::now;
  Stream released_stream;
  Event released_event = Event::none;
  bool failure_is_known = false;  // To the caller, who need not hear of it from wait_idle().
  int exceptions_at_grant = 0;

  std::atomic<bool> delivered = false;
  std::atomic<bool> ended = false;
  std::atomic<bool> orphaned = false;  // Its grant outlived the context.
  std::atomic<unsigned> parties = 0;   // The manager, a grant, and a callback that has not returned.

  OnGrant on_grant;
  Body body;
  Done done;
  Delivery<&Request::deliver_grant> grant_delivery{*this};
  Delivery<&Request::deliver_outcome> outcome_delivery{*this};

 private:
  void dispatch(void (Request::*call)() noexcept) noexcept;
  void hand_to_executor(void (Request::*call)() noexcept) noexcept;
  void run_body(Grant grant);
  void launch(Grant& grant, Stream stream, Callback<void()>& next);

  void note_no_event(const Error& cause);
  void merge_repeats();
  bool check_commands();
  bool open_accesses();

  bool refuse_flows(const Error& reason);
};

}  // namespace sluice::detail
