#pragma once

#include <oneapi/tbb/concurrent_vector.h>

#include <cstddef>
#include <memory_resource>
#include <mutex>
#include <string>
#include <vector>

#include "coherence/shape.hpp"
#include "dispatch/inbox.hpp"
#include "dispatch/lifetime.hpp"
#include "sluice/error.hpp"

namespace sluice::detail {

class Registry;

// Somebody who waits for a datum to change. It gets one `resume` letter, at any change, and then looks again.
struct Subscriber {
  explicit Subscriber(Inbox& at) noexcept : inbox(at) {}

  Inbox& inbox;
  Subscriber* next_subscriber = nullptr;
  Subscriber** link = nullptr;  // What points to it while it is subscribed.
  bool needs_mirror = false;
  bool needs_making = false;
  // Set when it is woken because the write-back or the making that it needs was given up.
  Status wait_failure;
  // Set when it is woken to a mirror that has just been filled, which stays until it calls end_claim(). Or a
  // short host could take each mirror back before anybody had used it.
  Datum* claimed = nullptr;
};

// The host's answer to a device that it can give no mirror. It counts as a review of the datum.
struct MirrorRefusal {
  Datum& datum;
  Version version;
  Status cause;
};

// What a datum's transition leaves to be done once its lock is free.
struct News {
  explicit News(Lifeline& lifeline) noexcept : reviewers(&lifeline) {}

  Subscriber* woken = nullptr;
  SmallVector<DeviceId, 4> reviewers;  // Each must review the datum once.
  bool asks_for_mirror = false;        // Counts as a review.
  bool value_lost = false;             // Counts as a review, so that the datum's name can still be read.
  bool unreferenced = false;           // The datum is to be destroyed.
};

// Turns the news of one context's data into mail and chores, so it is safe with a token held. Thread-safe.
class Herald {
 public:
  Herald(Lifetime& lifetime, Registry& registry) noexcept : lifetime_(lifetime), registry_(registry) {}

  [[nodiscard]] Lifetime& lifetime() const noexcept { return lifetime_; }
  [[nodiscard]] const Shape::Details& shared_details() const noexcept { return shared_details_; }
  // Before there are any data.
  void add_host(Inbox& inbox) noexcept { host_ = &inbox; }
  // In the order of their ids, each before it has a replica.
  void add_device(Inbox& inbox) { devices_.push_back(&inbox); }

  [[nodiscard]] Inbox& inbox_of(DeviceId id) noexcept { return id < most_devices ? *devices_[id] : *host_; }
  // Needs an open Scope.
  void spread(Datum& datum, const News& news);
  [[nodiscard]] std::vector<std::string> lost_data();

  // Set before there are any data. It is called with no token held, before one that has a reduction or a
  // family is destroyed.
  Callback<void(Datum&)> on_gone;

 private:
  Lifetime& lifetime_;
  Registry& registry_;
  const Shape::Details shared_details_{.herald = *this, .is_shared = true};
  Inbox* host_ = nullptr;
  tbb::concurrent_vector<Inbox*, LifelineAllocator<Inbox*>> devices_{
      LifelineAllocator<Inbox*>(&lifetime_.lifeline())};

  std::mutex mutex_;  // Guards what follows.
  std::pmr::vector<std::pmr::string> lost_data_{&lifetime_.lifeline()};
};

}  // namespace sluice::detail
