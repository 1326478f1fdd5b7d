#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <vector>

#include "coherence/value.hpp"
#include "dispatch/inbox.hpp"
#include "sluice/backend.hpp"

namespace sluice::detail {

// All that a device's peers may touch of it.
struct Port {
  Inbox& inbox;
  Backend& backend;
  std::atomic<std::uint32_t> loans = 0;  // Asked for and not yet returned. It only steers traffic.
};

// The peers that one device can copy from.
class Links {
 public:
  explicit Links(Lifeline& lifeline) noexcept : links_(&lifeline), costs_(&lifeline) {}

  // `cost` is what the test of the link gave.
  void set(DeviceId source, Port& port, const Result<unsigned>& cost) {
    if (links_.size() <= source) links_.resize(source + 1U);
    links_[source] = {&port, cost ? std::max(cost.value(), 1U) : 0, cost.status()};
  }

  [[nodiscard]] Status status(DeviceId source) const {
    return source < links_.size() ? links_[source].status
                                  : Error(Code::unavailable, "the link has not been tested yet");
  }
  [[nodiscard]] Port& port(DeviceId source) const noexcept { return *links_[source].port; }
  LinkCosts costs() { return links_.empty() ? LinkCosts{} : weigh(); }

 private:
  struct Link {
    Port* port = nullptr;
    unsigned cost = 0;
    Status status;
  };

  // Among links of one cost, the source with the shortest queue is the cheapest.
  SLUICE_RARE LinkCosts weigh() {
    costs_.clear();
    for (const Link& link : links_) {
      costs_.push_back(link.cost == 0 ? 0
                                      : std::uint64_t{link.cost} << 32U |
                                            link.port->loans.load(std::memory_order_relaxed));
    }
    return costs_;
  }

  std::pmr::vector<Link> links_;
  std::pmr::vector<std::uint64_t> costs_;
};

}  // namespace sluice::detail
