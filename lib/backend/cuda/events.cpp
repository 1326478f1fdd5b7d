#include "backend/cuda/events.hpp"

#include <bit>
#include <mutex>

#include "support/crowding.hpp"

namespace sluice::detail {
namespace {

cudaEvent_t native(Event event) noexcept { return std::bit_cast<cudaEvent_t>(event); }

bool is_about_capture(cudaError_t error) noexcept {
  return error >= cudaErrorStreamCaptureUnsupported && error <= cudaErrorStreamCaptureWrongThread;
}

}  // namespace

CardEvents::~CardEvents() {
  const OnCard on_card(card_);
  for (cudaEvent_t event : spare_) handled(cudaEventDestroy(event));
}

// Without an event, waiting for the work is slow but right.
Result<Event> CardEvents::record(cudaStream_t stream) {
  if (cudaEvent_t event = take()) {
    const auto recorded = std::bit_cast<Event>(event);
    if (succeeded(cudaEventRecord(event, stream))) return recorded;
    recycle(recorded);
  }
  const OnCard on_card(card_);
  return succeeded(cudaStreamSynchronize(stream)) ? Event::none : record_all();
}

void CardEvents::wait(cudaStream_t stream, Event event) {
  if (event == whole_card() || !succeeded(cudaStreamWaitEvent(stream, native(event), 0))) wait_on_host(event);
}

// The runtime has no event for a whole device.
Result<Event> CardEvents::record_all() {
  const Result<bool> drained = try_to_drain();
  if (!drained) return drained.status();
  return drained.value() ? Event::none : whole_card();
}

void CardEvents::wait_on_host(Event event) {
  const OnCard on_card(card_);
  if (event != whole_card()) return void(handled(cudaEventSynchronize(native(event))));
  while (is_about_capture(handled(cudaDeviceSynchronize()))) sleep_briefly();
}

// A query that keeps failing on a live device is replaced by a wait, which loses no data.
Result<bool> CardEvents::query(Event event) {
  constexpr int tolerated_failures = 3;
  if (event == whole_card()) return try_to_drain();
  CallRun run(card_);
  run.need_queries();
  cudaError_t result = handled(cudaEventQuery(native(event)));
  if (result == cudaSuccess || result == cudaErrorNotReady) {
    failed_queries_.store(0, std::memory_order_relaxed);  // Only a count: it orders nothing.
    return result == cudaSuccess;
  }
  run.need_card();
  if (!is_fatal(result)) {
    if (failed_queries_.load() < tolerated_failures) {
      ++failed_queries_;
      return false;
    }
    result = handled(cudaEventSynchronize(native(event)));
    if (result == cudaSuccess) return true;
  }
  return lost("waiting for the device", result);
}

void CardEvents::recycle(Event event) {
  if (event == whole_card()) return;
  const std::lock_guard lock(lock_);
  spare_.push_back(native(event));
}

Event CardEvents::whole_card() const noexcept { return std::bit_cast<Event>(this); }

Result<bool> CardEvents::try_to_drain() {
  const OnCard on_card(card_);
  const cudaError_t result = handled(cudaDeviceSynchronize());
  if (result == cudaSuccess || is_about_capture(result)) return result == cudaSuccess;
  return cuda_error(Code::device_lost, "cudaDeviceSynchronize", result);
}

cudaEvent_t CardEvents::take() {
  cudaEvent_t event = nullptr;
  if (const std::lock_guard lock(lock_); !spare_.empty()) {
    event = spare_.back();
    spare_.pop_back();
    return event;
  }
  const Card::Current current(card_);
  return succeeded(cudaEventCreateWithFlags(&event, cudaEventDisableTiming)) ? event : nullptr;
}

}  // namespace sluice::detail
