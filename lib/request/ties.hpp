// Hold-and-wait across the devices of one context. tests/models/hold_and_wait.pml checks the protocol.
//
// A waiter *ties* the grants that it names: its caller will not release them while it waits. It is *stuck* if
// tied grants alone keep it out. One that is not stuck will run, so its own grants are as good as released,
// and that may free others. Those who are left at the end are deadlocked, and one of them must back off.
//
// That search costs as much as there are waiters. But a deadlock only begins with a stuck newcomer, or with a
// change in a device's state, and anything else costs a logarithm.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <memory_resource>
#include <mutex>
#include <span>
#include <utility>
#include <vector>

#include "request/request.hpp"
#include "request/tied_room.hpp"

namespace sluice::detail {

// Thread-safe. Its lock is taken with a token held, and no other is taken under it.
class Ties {
 public:
  // What a device says of itself once it has settled.
  struct Report {
    std::size_t capacity_bytes = 0;
    std::size_t held_grants = 0;  // Those that have room in the pool.
    bool is_quiet = false;        // Nothing is under way, so whoever waits is blocked.
    bool is_draining = false;     // A resize waits for every grant, and the waiters for that.
  };

  explicit Ties(Lifeline& lifeline) noexcept : lifeline_(lifeline) {}

  // For a grant that is held, and has room. Throws std::bad_alloc.
  std::shared_ptr<NamedGrant> name(Request& grant);
  // For one on the host, which takes no part in the search: whether a request that named it is still waiting.
  bool is_named(const Request& grant);

  // These need the token of the request's device.
  void note_released(Request& grant);
  void remove(Request& waiter);
  // Enters the device's `newcomers`. Returns its own waiter that must back off, if there is one.
  Request* judge(Venue& device, const Report& report, std::span<Request* const> newcomers);

 private:
  // What one device has of them.
  struct Share {
    explicit Share(Lifeline& lifeline) noexcept : room(lifeline) {}

    TiedRoom room;
    Report report;
    bool is_jammed = false;    // It was quiet with only tied grants held, and none of those has been untied.
    std::size_t loosened = 0;  // How many grants a search has untied for the time being.
  };
  // The less urgent come first.
  using Urgency = std::pair<int, std::uint64_t>;
  using Waiters = std::pmr::vector<Request*>;

  static Urgency urgency_of(const Request& waiter) noexcept;
  static bool is_kept_out(const Request& waiter, const TiedRoom& room, const Report& report);
  Share& share_of(Venue& device) { return shares_.try_emplace(&device, lifeline_).first->second; }
  void add(Request& waiter);
  void look_for_jam(Share& share) noexcept;
  bool is_stuck(const Request& waiter);
  Waiters find_deadlocked();
  void loosen(const Request& waiter);
  void tighten(const Request& waiter);
  Request* choose_loser(const Waiters& deadlocked);
  bool blocks_itself(const Request& waiter);

  Lifeline& lifeline_;
  std::mutex mutex_;  // Guards what follows.
  std::pmr::map<Venue*, Share> shares_{&lifeline_};
  std::pmr::map<Urgency, Request*> waiters_{&lifeline_};
  std::uint64_t arrivals_ = 0;
  bool is_worth_searching_ = false;
};

}  // namespace sluice::detail
