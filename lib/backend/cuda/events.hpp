#pragma once

#include <atomic>
#include <vector>

#include "sluice/backend.hpp"
#include "support/cuda/card.hpp"
#include "support/spin_lock.hpp"

namespace sluice::detail {

// A card's events, which are untimed and reused. Thread-safe.
class CardEvents {
 public:
  explicit CardEvents(const Card& card) noexcept : card_(card) {}
  CardEvents(const CardEvents&) = delete;
  CardEvents& operator=(const CardEvents&) = delete;
  ~CardEvents();

  // For these two the thread must have a context, and the stream must be this card's and not capturing.
  Result<Event> record(cudaStream_t stream);
  void wait(cudaStream_t stream, Event event);

  Result<Event> record_all();
  void wait_on_host(Event event);
  Result<bool> query(Event event);
  void recycle(Event event);

 private:
  // Stands for a wait for the whole card that a capture did not allow, and is tried again at each query.
  [[nodiscard]] Event whole_card() const noexcept;
  Result<bool> try_to_drain();
  cudaEvent_t take();

  const Card& card_;
  std::atomic<int> failed_queries_ = 0;
  SpinLock lock_;  // Guards the spare ones.
  std::vector<cudaEvent_t> spare_;
};

}  // namespace sluice::detail
