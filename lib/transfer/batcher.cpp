#include "transfer/batcher.hpp"

#include <algorithm>
#include <utility>

#include "backend/pages.hpp"
#include "coherence/region.hpp"

namespace sluice::detail {

// The last attempt is staged, in case it is the host memory that the driver objects to.
void Batcher::add(Copy& copy, void* on_device, Version version, void* mirror, int priority) {
  const Region on_host{.layout = copy.datum->shape().layout()};
  const Transfer transfer = transfer_for(on_host.layout, on_device, mirror);
  const std::size_t size_bytes = bytes_of(transfer);
  if (size_bytes > 0 &&
      (copy.is_on_last_attempt() || !wiring_.backend.reaches(mirror, on_host.span_bytes()))) {
    return give_to_stager(copy, version, transfer, priority);
  }

  const bool is_large = size_bytes > wiring_.small_copy_bytes;
  if (is_large && was_left_open_) queue_batch();  // Those who wait for that must not wait for this.
  if (!batch_) {
    batch_ = &open();
    batch_->priority = priority;
    wiring_.agenda.note(Agenda::Item::batch_open);
  }
  batch_->priority = std::max(batch_->priority, priority);
  batch_->add_use(copy, version, route_ == Route::upload);
  if (size_bytes > 0) transfers_.push_back(transfer);
  batch_bytes_ += size_bytes;
  has_large_one_ |= is_large;
  if (batch_bytes_ >= full_batch_bytes || batch_->uses.size() == full_batch_transfers) queue_batch();
}

// A tile is packed on the device.
Transfer Batcher::transfer_for(const Pitched& layout, void* on_device, void* mirror) const noexcept {
  if (route_ == Route::upload) {
    return {on_device, mirror, layout.row_bytes, layout.rows, layout.row_bytes, layout.pitch_bytes};
  }
  return {mirror, on_device, layout.row_bytes, layout.rows, layout.pitch_bytes, layout.row_bytes};
}

Operation& Batcher::open() {
  return wiring_.in_flight.open(route_ == Route::upload ? Operation::Kind::upload
                                                        : Operation::Kind::write_back);
}

SLUICE_RARE void Batcher::add(Copy& copy, void* on_device, Version version, FileSpot spot, int priority) {
  const Transfer transfer = transfer_for(copy.datum->shape().layout(), on_device, nullptr);
  give_to_stager(copy, version, transfer, priority, spot);
}

SLUICE_RARE void Batcher::give_to_stager(Copy& copy, Version version, const Transfer& transfer, int priority,
                                         FileSpot spot) {
  Operation& operation = open();
  operation.priority = priority;
  operation.add_use(copy, version, route_ == Route::upload);
  const bool may_pin = copy.datum->shape().owns_mirror() && !spot.file && !copy.is_on_last_attempt();
  wiring_.staging.start(operation, {route_, transfer, may_pin, spot, priority});
  wiring_.agenda.note(Agenda::Item::look_around);  // Somebody must pump the stager.
  wiring_.counters.staged_bytes += bytes_of(transfer);
  count(bytes_of(transfer));
}

SLUICE_HOT_ENTRY void Batcher::queue_batch() {
  if (wiring_.in_flight.queue_transfers(*std::exchange(batch_, nullptr), route_,
                                        {transfers_.data(), transfers_.size()})) {
    count(batch_bytes_);
  }
  transfers_.clear();
  batch_bytes_ = 0;
  has_large_one_ = was_left_open_ = false;
}

void Batcher::count(std::size_t size_bytes) {
  if (route_ == Route::upload) {
    wiring_.counters.loaded_bytes += size_bytes;
  } else {
    wiring_.counters.stored_bytes += size_bytes;
  }
}

}  // namespace sluice::detail
