// Brings values to pinned copies, from the mirror or from a peer.
//
// Only a copy's own device pins it, so a peer fetch borrows its source by mail: lend, lent, loan_returned. No
// stream waits for a peer copy. The host sees it end first, so one device's failure cannot leak into
// another's results, and events never cross between back ends.
#pragma once

#include <atomic>
#include <cstdint>
#include <vector>

#include "manager/host_copies.hpp"

namespace sluice::detail {

class Fetcher {
 public:
  struct Answer {
    Verdict verdict = Verdict::go;
    bool started = false;
  };

  explicit Fetcher(Device& device) noexcept : device_(device), uploads_(device, Route::upload) {}

  void set_link(DeviceId source, const Result<unsigned>& cost);
  [[nodiscard]] Status link(DeviceId source) const;

  // Starts a fetch unless the copy is current. The copy must be pinned, with nothing in flight.
  Answer fetch(Copy& copy, bool is_hint, Waiter* waiter);
  // Small uploads may be left in an operation that has no event until issue_gathered().
  void issue() { uploads_.issue(); }
  bool issue_gathered() { return uploads_.issue_gathered(); }
  [[nodiscard]] bool is_gathering(const Operation& upload) const noexcept { return uploads_.is_open(upload); }
  void gather_up_to(std::size_t small_copy_bytes) noexcept { uploads_.gather_up_to(small_copy_bytes); }
  void conclude(Operation& fetch, const Status& outcome);
  [[nodiscard]] const Status& last_failure() const noexcept { return last_failure_; }

  // On the source's device.
  void lend(Operation& fetch);
  // On the destination's.
  void borrow(Operation& fetch);

 private:
  struct Link {
    unsigned cost = 0;
    Status status;
  };

  LinkCosts current_costs();

  Device& device_;
  HostCopies uploads_;
  std::vector<Link> links_;
  std::vector<std::uint64_t> costs_;
  std::atomic<std::uint32_t> loans_ = 0;  // Asked of this device and not yet returned. Peers read it.
  Status last_failure_;
};

}  // namespace sluice::detail
