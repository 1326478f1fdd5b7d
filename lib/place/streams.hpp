#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "request/request.hpp"
#include "transfer/in_flight.hpp"

namespace sluice::detail {

// The order of tasks on a device's streams. A reader comes after the last writer of its copy, and a writer
// after everything that touches it. The operations that this makes a task wait for are its *prerequisites*.
class Streams {
 public:
  Streams(Driver backend, std::size_t compute_streams, InFlight& in_flight, Health& health) noexcept
      : backend_(backend),
        count_(std::max<std::size_t>(compute_streams, 1)),
        in_flight_(in_flight),
        health_(health) {}

  // Returns an operation that no stream can wait for, if there is one. The host must see that move first.
  static Operation* gather_prerequisites(Request& request);
  // Fixes the prerequisites of a task that is being granted, and chooses the stream of a body.
  void prepare(Request& request);
  // For a grant that has ended. Returns the number of the last upload that its stream waited for, or 0.
  std::uint64_t let_go_of_prerequisites(Request& request) {
    return request.granted.prerequisites.empty() ? 0 : unreference(request);
  }

 private:
  std::size_t take_next_stream() noexcept;
  std::size_t choose_stream(const Request& request);
  void prepare_behind_others(Request& request);
  std::uint64_t unreference(Request& request);
  Result<Event> record_on_own_stream(Granted& granted);
  void record_behind_prerequisites(Granted& granted);

  const Driver backend_;
  const std::size_t count_;
  InFlight& in_flight_;
  Health& health_;
  std::size_t next_ = 0;
};

}  // namespace sluice::detail
