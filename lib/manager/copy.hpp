// A device copy, and the operations in flight that touch it. All of it is guarded by the device's token,
// except for the Replica part.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "coherence/datum.hpp"
#include "manager/request.hpp"
#include "memory/arena.hpp"

namespace sluice::detail {

class Device;
struct Hint;
struct OnCopy;
struct Shelved;
struct InLane;

// How often a copy is tried before the requests that need it are failed. The last try goes by another way.
inline constexpr std::uint8_t copy_attempts = 3;

inline constexpr std::size_t most_tenants = 64;

// One operation's use of one copy.
struct Use : LooseHook<OnCopy> {
  Use(Copy& of, Operation& by, Version carried, bool writing) noexcept
      : copy(&of), operation(&by), version(carried), writes(writing) {}

  Copy* copy;
  Operation* operation;
  Version version;
  bool writes;
};

// Which list a copy is on, and so which account its bytes are in.
enum class Shelf : std::uint8_t { clean, owned, writing_back, in_use, outside_pool };

struct Copy : ListHook<Shelved>, Extent, Replica {
  using Replica::Replica;

  [[nodiscard]] bool in_pool() const noexcept { return size_bytes > 0; }
  [[nodiscard]] bool is_stuck() const noexcept {
    return standing == Standing::owner && failures >= copy_attempts;
  }
  [[nodiscard]] bool is_reclaimable() const noexcept { return shelf == Shelf::clean; }
  // The operation that is filling or writing it.
  [[nodiscard]] Operation* writer() const noexcept {
    return !uses.empty() && uses.front().writes ? uses.front().operation : nullptr;
  }

  Shelf shelf = Shelf::outside_pool;
  Standing standing = Standing::stale;  // The datum's last word on it. A review is sent when that changes.
  std::uint8_t kept = 0;                // By this many claims, whose requests need it where it is.
  std::uint8_t failures = 0;            // Of its fetch or write-back, in a row.
  bool writing_back : 1 = false;
  bool is_home : 1 = false;  // The caller's own memory, which stays even when it is stale.
  std::uint8_t tenant : 6 = 0;
  std::uint32_t pins = 0;
  std::uint32_t held_pins = 0;  // Those that last until the caller chooses to release them.
  std::uint64_t last_use = 0;
  Hint* hint = nullptr;
  LooseList<Use, OnCopy> uses;  // The last writer first, if it has not ended, and then the readers since.
};

// Whether a flow's copy can be handed over with no wait.
inline bool is_at_hand(const FlowState& flow) noexcept {
  return (flow.supplied || !reads(flow.mode)) && !flow.behind_flush && flow.copy->uses.empty() &&
         !flow.copy->writing_back;
}

// Something that a device has in flight.
struct Operation : ListHook<InLane> {
  enum class Kind : std::uint8_t { task, upload, peer_fetch, loan, write_back };
  static constexpr std::size_t no_lane = SIZE_MAX;

  void link_uses(std::size_t first = 0) {
    for (Use& use : std::span(uses).subspan(first)) {
      if (use.writes) use.copy->uses.clear();  // It is ordered behind them all.
      use.copy->uses.push_back(use);
    }
  }

  Kind kind = Kind::task;
  bool chainable = false;  // A stream may wait for its event, because it can only fail if the device is lost.
  bool ended = false;
  Event event = Event::none;
  std::size_t own_lane = no_lane;  // Set on sluice's own streams, where later work ends later.
  std::uint64_t number = 0;
  std::uint64_t behind_upload = 0;  // The number of the last upload that a task's stream waited for.
  SpanId span = no_span;
  std::uint32_t references = 0;  // One until it ends, and one for each grant that may wait for its event.
  std::vector<Use> uses;
  LooseList<Request, AwaitingOperation> waiting;
  Request* request = nullptr;  // Of a task.

  // Passed back and forth by mail, and touched only by whoever has the mail.
  Device* borrower = nullptr;
  Device* lender = nullptr;
  Operation* loan = nullptr;
  const void* lent_address = nullptr;
  Status staging_outcome;
};

}  // namespace sluice::detail
