#pragma once

#include <chrono>
#include <cstdint>
#include <deque>

#include "request/commons.hpp"
#include "request/request.hpp"
#include "support/spin_lock.hpp"

namespace sluice::detail {

// One place's requests. They are reused with their vectors' capacity, and last as long as the core does, so
// that a stale ticket is harmless. Thread-safe.
class RequestPool {
 public:
  struct Tally {
    std::uint64_t issued = 0;
    std::uint64_t outstanding = 0;
  };

  // Serials start from the clock, which outruns them, so that a ticket of a dead context at the same address
  // is stale.
  RequestPool(Commons& commons, Venue& venue, Inbox& inbox)
      : commons_(commons),
        venue_(venue),
        inbox_(inbox),
        tally_{static_cast<std::uint64_t>(std::chrono::steady_clock::now().time_since_epoch().count())} {}

  Request& take(Request::Kind kind, const RequestOptions& options);
  void put(Request& request) noexcept;
  // Stops counting a request whose grant outlives the context. It keeps the core alive instead.
  void orphan(Request& request) noexcept;

  Request* at(std::uint32_t slot) noexcept;
  Tally tally() noexcept;

 private:
  Request& grow();

  Commons& commons_;
  Venue& venue_;
  Inbox& inbox_;
  SpinLock lock_;
  Tally tally_;
  Request* spare_ = nullptr;
  std::deque<Request> all_;
};

}  // namespace sluice::detail
