#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "cache/reservation.hpp"
#include "request/granted.hpp"
#include "request/handoff.hpp"
#include "request/named_grant.hpp"
#include "request/stage.hpp"

namespace sluice::detail {

class Venue;
struct Claim;
struct AwaitingTurn;
struct Enrolled;
struct Parked;
struct Uncounted;

// One datum of a request, with repeats merged.
struct FlowState : FlowFields {
  void take(const Sighting& found) noexcept {
    copy = static_cast<Copy*>(found.replica);
    supplied = found.is_current;
  }

  [[nodiscard]] bool commutes() const noexcept { return mode == Mode::commute; }
  // 0 unless it stands for the request's workspace.
  [[nodiscard]] std::size_t workspace_bytes() const noexcept {
    return datum->shape().home() == Home::workspace ? datum->shape().size_bytes() : 0;
  }

  bool behind_flush = false;
  bool supplied = false;  // Its value is there, or on its way.
  bool flushing = false;
  bool locked_mirror = false;
  Copy* copy = nullptr;
  void* address = nullptr;
  Version written = no_version;
};

// What a request keeps while it looks for room.
struct Parking {
  explicit Parking(Lifeline& lifeline) noexcept : reservation(lifeline) {}

  Reservation reservation;
  std::uint64_t arrival = 0;
  // The arrival of a task with claims, which its hauls share, or 0. Or the hauls of all later tasks would go
  // before it, and push out what it is to read.
  std::uint64_t seniority = 0;
  std::uint64_t reserved_at = 0;  // These two are epochs of the room.
  std::uint64_t blocked_at = 0;
  std::uint64_t tied_at = 0;     // Its number among the ties, or 0 until it has been entered.
  std::size_t unheld_bytes = 0;  // What it lacked on the host when it was last blocked.
  SpanId span = no_span;
  std::uint32_t overtaken = 0;
  std::uint32_t passed_by_shares = 0;  // By other tenants, within their own shares.
  bool is_counted = false;
  bool retried_write_backs = false;
};

// The dealings with the turnstile of a task that commutes.
struct Turn {
  // Guarded by the token of the task's place.
  bool has_entered = false;
  bool is_awaited = false;
  bool has_begun = false;

  // Guarded by the turnstile.
  std::uint8_t moves = 0;
  std::uint8_t overtaken = 0;
  std::uint64_t arrival = 0;
  Datum* line = nullptr;
};

// What a resize asks for.
struct PoolChange {
  enum class Kind : std::uint8_t { capacity, limit, release };

  Kind kind = Kind::capacity;
  std::size_t size_bytes = 0;
};

// One call to the context, from when it is made until its last callback. A *task* is granted access to its
// data. An *errand* only has their values brought somewhere. A *command* has a protocol of its own, and
// shares no more than the ticket and the callback.
struct Request : Subscriber,
                 Dependent,
                 ListHook<Enrolled>,
                 SetHook<Parked>,
                 SetHook<AwaitingTurn>,
                 LooseHook<Uncounted> {
  enum class Kind : std::uint8_t { acquire, submit, prefetch, flush, retire, resize };
  // How far a retire goes. Only a haul asks for less than all.
  enum class Duty : std::uint8_t { retire, vacate, rest };
  static constexpr std::uint32_t no_flow = UINT32_MAX;
  static constexpr std::uint32_t first_claim = 1U << 31U;  // From here on, `flow_of_index` counts claims.

  Request(Venue& at, Inbox& letters, std::uint32_t index, Lifeline& lifeline) noexcept
      : Subscriber(letters),
        venue(at),
        slot(index),
        sums(&lifeline),
        claims(&lifeline),
        granted(lifeline),
        parking(lifeline) {}

  [[nodiscard]] bool is_task() const noexcept { return kind <= Kind::submit; }
  [[nodiscard]] bool is_command() const noexcept { return kind >= Kind::retire; }
  // By the caller's numbering. Null if there is no such flow.
  [[nodiscard]] const FlowState* flow_at(std::size_t index) const noexcept {
    if (!flow_of_index.empty()) index = index < flow_of_index.size() ? flow_of_index[index] : no_flow;
    return index < flows.size() ? &flows[index] : nullptr;
  }

  // Likewise, for one that names a member of a family.
  [[nodiscard]] Claim* claim_at(std::size_t index) const noexcept {
    if (index >= flow_of_index.size() || flow_of_index[index] < first_claim) return nullptr;
    return flow_of_index[index] == no_flow ? nullptr : claims[flow_of_index[index] - first_claim];
  }

  Venue& venue;
  const std::uint32_t slot;
  Request* next_spare = nullptr;
  std::uint64_t serial = 0;
  std::uint64_t enrolled_serial = 0;  // The serial while its place has it, and otherwise 0.

  // What the caller asked for.
  Kind kind = Kind::acquire;
  bool wants_landed = false;
  bool is_planned = false;
  bool blocks_caller = false;
  bool follows_readers = false;  // The flush of a retire, which also waits for the open readers.
  bool has_epilogue = false;     // A flow is pushed out or discarded after the task, or passes on a turn.
  Duty duty = Duty::retire;
  std::uint8_t tenant = 0;
  int priority = 0;
  std::optional<Position> position;
  std::string name;
  std::vector<FlowState> flows;                              // A workspace is the last, and has no index.
  std::vector<std::uint32_t> flow_of_index;                  // Empty if the flows are as they were given.
  std::vector<std::shared_ptr<NamedGrant>> holding;          // Only if it `names_grants`.
  std::vector<std::shared_ptr<NamedGrant>> holding_on_host;  // Only until it is granted, or ends.
  PoolChange change;

  // How far it has come. Guarded by the token, from when its place has it.
  Stage stage;
  bool waits_in_prelude = false;
  bool has_evicted = false;
  bool has_prelude = false;
  bool commutes = false;
  bool is_maker = false;         // Of its first flow's value, which is pending.
  bool names_grants = false;     // On devices.
  bool names_any_grant = false;  // That takes room.
  bool keeps_grants = false;     // Of any kind.
  bool is_tentative = false;     // It does not wait for a grant's room: it gives up its views, or else fails.
  bool shuns_views = false;
  FlushTurn flush_turn;
  std::size_t room_bytes = 0;  // What its copies take of the pool.
  Datum* awaited_datum = nullptr;
  std::pmr::vector<Datum*> sums;  // That it adds into, once their partials have taken their places as flows.
  std::pmr::vector<Claim*> claims;  // Pieces take the places of their flows, before a workspace.
  Claim* awaited_claim = nullptr;
  std::shared_ptr<NamedGrant> as_named;  // Set by whoever first names its grant.
  Status outcome;
  SpanId span = no_span;  // Of a task, in the journal.

  Granted granted;
  Handoff handoff{*this};
  Parking parking;
  Turn turn;
};

}  // namespace sluice::detail
