#pragma once

#include "transfer/batcher.hpp"

namespace sluice::detail {

// The batches between a device and the host, and how long they stay open. As a rule that is until the agenda
// is settled. Small ones may stay for longer while a poll is *imminent*: the device's own thread will be back
// within microseconds, and queues them then.
class HostTraffic {
 public:
  HostTraffic(const Batcher::Wiring& wiring, const Health& health) noexcept
      : uploads(Route::upload, wiring),
        downloads(Route::download, wiring),
        in_flight_(wiring.in_flight),
        agenda_(wiring.agenda),
        health_(health),
        has_small_copies_(wiring.small_copy_bytes > 0) {}

  [[nodiscard]] bool poll_is_imminent() const noexcept { return poll_is_imminent_; }
  void expect_poll() noexcept { poll_is_imminent_ = has_small_copies_; }
  // For when that poll has come, or somebody cannot wait for it.
  void hurry() noexcept {
    poll_is_imminent_ = false;
    if (uploads.open_batch() || downloads.open_batch()) agenda_.note(Agenda::Item::batch_open);
  }

  // A device with nothing else to do gains nothing from a write-back that waits.
  void issue_due() {
    const bool may_wait = poll_is_imminent_ && !health_.is_lost();
    issue(uploads, may_wait);
    issue(downloads, may_wait && in_flight_.has_events());
  }

  Batcher uploads;
  Batcher downloads;

 private:
  static void issue(Batcher& batcher, bool may_wait) {
    if (may_wait) {
      batcher.issue_unless_small();
    } else {
      batcher.issue();
    }
  }

  const InFlight& in_flight_;
  Agenda& agenda_;
  const Health& health_;
  const bool has_small_copies_;
  bool poll_is_imminent_ = false;
};

}  // namespace sluice::detail
