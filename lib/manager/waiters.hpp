// The requests that wait for room, by priority and then by arrival. tests/models/parking.pml checks the
// protocol.
//
// A waiter is *delayed* if it only waits for the device: it has a claim, or the lookahead is used up. It is
// *blocked* if grants that the caller holds leave no window for it, or use up its tenant's quota; it then
// claims nothing, and anybody may pass. The first delayed waiter may be overtaken a bounded number of times.
// After that nobody passes it, so the work in its way drains.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "manager/copy.hpp"

namespace sluice::detail {

class Waiters {
  struct HigherPriority {
    bool operator()(const Request& a, const Request& b) const noexcept { return a.priority > b.priority; }
  };

 public:
  using Queue = Multiset<Request, Parked, HigherPriority>;

  explicit Waiters(Device& device) noexcept : device_(device) {}

  // Admits the request now, or parks it.
  void arrive(Request& request);
  void remove(Request& request);

  // Something happened that can change who fits where.
  void note_change() noexcept {
    if (!queue_.empty()) stir();
  }
  // Wakes the waiters whose windows are clear. Returns false if nothing had changed.
  bool serve() { return std::exchange(stirred_, false) && !queue_.empty() && walk(false); }
  // Looks past the blocked waiters that serve() did not have time for.
  void sweep() { walk(true); }
  [[nodiscard]] bool needs_sweep() const noexcept { return needs_sweep_ && !queue_.empty(); }

  // Brings Counters::starved_ns up to date.
  void count_starvation();

  void revoke_claim_on(const Copy& copy);
  void revoke_all();
  void forget_kept(const Copy& copy);

  [[nodiscard]] Queue& queue() noexcept { return queue_; }
  [[nodiscard]] const std::vector<Request*>& claimants() const noexcept { return claimants_; }

 private:
  enum class State : std::uint8_t { gone, blocked, delayed, delays_the_rest };

  void stir() noexcept;
  bool walk(bool whole_queue);
  State examine(Request& request, Request* ahead);
  State stake_claim(Request& request, Request* ahead, bool all_resident);
  State without_claim(Request& request);
  State follow_claim(Request& request, Request* ahead, bool fresh);
  State admit(Request& request, Request* ahead);
  [[nodiscard]] static bool may_pass(const Request* ahead) noexcept;
  void revoke(Request& request);
  void park(Request& request);
  void dequeue(Request& request);

  Device& device_;
  Queue queue_;
  std::vector<Request*> claimants_;
  std::optional<std::chrono::nanoseconds> starved_since_;
  std::uint64_t epoch_ = 1;
  bool stirred_ = false;
  bool needs_sweep_ = false;
};

}  // namespace sluice::detail
