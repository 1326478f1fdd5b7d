#pragma once

#include <algorithm>
#include <vector>

#include "backend/driver.hpp"
#include "support/lifeline.hpp"

namespace sluice::detail {

// The streams that a grant has been ordered on, where the back end cannot wait for a whole device. If the
// grant fails, their work must end before its memory is reused.
class GuestStreams {
 public:
  explicit GuestStreams(Lifeline& lifeline) noexcept : guests_(&lifeline) {}

  void remember(Driver driver, Stream stream) {
    if (std::ranges::find(guests_, stream, &Guest::stream) != guests_.end()) return;
    const std::optional<bool> is_remembered = driver.remember_stream(stream);
    if (is_remembered.value_or(true)) guests_.push_back({stream, is_remembered.has_value()});
  }

  // As Driver::record_all(), but it first waits for those that the back end failed to remember.
  Result<Event> record_all(Driver driver) const noexcept {
    for (const Guest& guest : guests_) {
      if (guest.is_remembered) continue;
      if (Status finished = driver.finish(guest.stream); !finished) return finished;
    }
    return driver.record_all();
  }

  [[nodiscard]] bool empty() const noexcept { return guests_.empty(); }
  void forget(Driver driver) noexcept {
    for (const Guest& guest : guests_) {
      if (guest.is_remembered) driver.forget_stream(guest.stream);
    }
    guests_.clear();
  }

 private:
  struct Guest {
    Stream stream;
    bool is_remembered;
  };

  std::pmr::vector<Guest> guests_;
};

}  // namespace sluice::detail
