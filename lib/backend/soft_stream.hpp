// What the host and simulated back ends share: streams that run host functions, and events that need no
// storage.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>

#include "sluice/backend.hpp"

namespace sluice::detail {

// What a Stream of these back ends points to.
class SoftStream {
 public:
  SoftStream() = default;
  SoftStream(const SoftStream&) = delete;
  SoftStream& operator=(const SoftStream&) = delete;
  virtual ~SoftStream() = default;

  virtual void launch(std::chrono::nanoseconds duration, Callback<void()> kernel) = 0;

  static SoftStream& behind(Stream stream) {
    if (!stream.handle) {
      throw Error(Code::invalid_argument,
                  "there is no stream to launch on: a task on the host runs in its body");
    }
    return *static_cast<SoftStream*>(stream.handle);
  }
};

// A device has one stream for each Route, one for urgent uploads, and then its compute streams.
inline constexpr std::size_t urgent_uploads = 3;
inline constexpr std::size_t route_streams = 4;

// A device numbers its work from 1, across all streams. A mark has passed once its stream has no work left
// with that number or a lower one.
struct Mark {
  static constexpr std::size_t every_stream = 511;
  static constexpr std::size_t max_compute_streams = 252;

  std::size_t stream;
  std::uint64_t number;

  [[nodiscard]] Event event() const noexcept { return Event{number << 9U | stream}; }
  static Mark of(Event event) noexcept {
    const auto bits = static_cast<std::uint64_t>(event);
    return {bits & every_stream, bits >> 9U};
  }

  // Each of `streams` has a `queue` whose front is its oldest unfinished work.
  template <class Streams>
  [[nodiscard]] bool passed(const Streams& streams) const {
    const auto past = [&](const auto& one) { return one.queue.empty() || one.queue.front().number > number; };
    if (stream != every_stream) return past(streams[stream]);
    return std::ranges::all_of(streams, past);
  }
};

inline void check_stream_count(std::size_t compute_streams) {
  if (compute_streams == 0 || compute_streams > Mark::max_compute_streams) {
    throw Error(Code::invalid_argument,
                "compute_streams must be from 1 to " + std::to_string(Mark::max_compute_streams));
  }
}

}  // namespace sluice::detail
