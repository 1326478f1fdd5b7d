// Hold-and-wait across the devices of one context. tests/models/hold_and_wait.pml checks the protocol.
//
// A waiter *ties* the grants that it names: its caller will not release them while it waits. Each device
// judges whether its own such waiters are all *stuck*, which is to say that tied grants alone keep them out.
// Any change to the ties voids the verdicts, and has the devices judge again. When they all say so, nobody
// will ever release anything, and the least urgent waiter that ties room where another waits must back off.
#pragma once

#include <cstdint>
#include <map>
#include <memory_resource>
#include <mutex>
#include <utility>

#include "request/request.hpp"

namespace sluice::detail {

// Thread-safe. Its lock is taken with a token held, and no other is taken under it.
class Ties {
 public:
  // Less urgent waiters come first.
  using Urgency = std::pair<int, std::uint64_t>;
  using Tied = std::pmr::map<Urgency, Request*>;
  struct Knot {
    std::size_t waiters = 0;
    bool holds_room = true;  // Until its device finds that it has none, or has been released after all.
  };
  using Grants = std::pmr::map<NamedGrant, Knot>;

  // What one device has of them.
  struct Share {
    explicit Share(Lifeline& lifeline) noexcept : waiters(&lifeline), grants(&lifeline) {}

    Tied waiters;
    Grants grants;
    std::uint64_t stuck_at = 0;  // The version of the ties at which its waiters were all found stuck.
  };

  explicit Ties(Lifeline& lifeline) noexcept : lifeline_(lifeline), shares_(&lifeline) {}

  // These need the token of the waiter's device.
  void add(Request& waiter);
  void remove(const Request& waiter);

  // Takes the device's verdict from `are_all_stuck(share)`, which may read the share's requests. Returns the
  // device's own waiter that must back off, if there is one.
  template <class Judge>
  Request* judge(Venue& device, Judge are_all_stuck) {
    const std::lock_guard lock(mutex_);
    Share& share = share_of(device);
    share.stuck_at = are_all_stuck(share) ? version_ : 0;
    return find_loser(device);
  }

 private:
  Share& share_of(Venue& venue) { return shares_.try_emplace(&venue, lifeline_).first->second; }
  void note_change();
  Request* find_loser(const Venue& asker);
  bool is_in_somebodys_way(const Request& waiter);

  Lifeline& lifeline_;
  std::mutex mutex_;  // Guards what follows.
  std::pmr::map<Venue*, Share> shares_;
  std::uint64_t version_ = 1;
};

}  // namespace sluice::detail
