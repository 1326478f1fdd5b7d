#pragma once

#include <oneapi/tbb/concurrent_vector.h>

#include <cstddef>
#include <memory_resource>
#include <mutex>
#include <string>
#include <vector>

#include "coherence/value.hpp"
#include "dispatch/inbox.hpp"
#include "dispatch/lifetime.hpp"
#include "sluice/error.hpp"

namespace sluice::detail {

class MirrorSupply;
class Registry;

// Somebody who waits for a datum to change. It gets one `resume` letter, at any change, and then looks again.
struct Subscriber {
  explicit Subscriber(Inbox& at) noexcept : inbox(at) {}

  Inbox& inbox;
  Subscriber* next_subscriber = nullptr;
  Subscriber** link = nullptr;  // What points to it while it is subscribed.
  bool needs_mirror = false;
  Status mirror_failure;  // Set when it is woken because the write-back that it needs was given up.
};

// What a datum's transition leaves to be done once its lock is free.
struct News {
  explicit News(Lifeline& lifeline) noexcept : reviewers(&lifeline) {}

  Subscriber* woken = nullptr;
  SmallVector<DeviceId, 4> reviewers;  // Each must review the datum once.
  void* dead_mirror = nullptr;
  std::size_t dead_mirror_bytes = 0;
  bool value_lost = false;    // Counts as a review, so that the datum's name can still be read.
  bool unreferenced = false;  // The datum is to be destroyed.
};

// Turns the news of one context's data into mail and chores, so it is safe with a token held. Thread-safe.
class Herald {
 public:
  Herald(Lifetime& lifetime, Registry& registry, MirrorSupply& mirrors) noexcept
      : lifetime_(lifetime), registry_(registry), mirrors_(mirrors) {}

  [[nodiscard]] Lifetime& lifetime() const noexcept { return lifetime_; }
  // In the order of their ids, each before it has a replica.
  void add_device(Inbox& inbox) { devices_.push_back(&inbox); }

  // Needs an open Scope.
  void spread(Datum& datum, const News& news);
  [[nodiscard]] std::vector<std::string> lost_data();

 private:
  Lifetime& lifetime_;
  Registry& registry_;
  MirrorSupply& mirrors_;
  tbb::concurrent_vector<Inbox*, LifelineAllocator<Inbox*>> devices_{
      LifelineAllocator<Inbox*>(&lifetime_.lifeline())};

  std::mutex mutex_;  // Guards what follows.
  std::pmr::vector<std::pmr::string> lost_data_{&lifetime_.lifeline()};
};

}  // namespace sluice::detail
