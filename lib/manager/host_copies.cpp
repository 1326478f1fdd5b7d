#include "manager/host_copies.hpp"

#include "coherence/registry.hpp"
#include "manager/device.hpp"

namespace sluice::detail {

void HostCopies::add(Copy& copy, Version version, void* mirror) {
  entries_.push_back({&copy, version, mirror});
  added_bytes_ += copy.datum->size_bytes();
  largest_bytes_ = std::max(largest_bytes_, copy.datum->size_bytes());
  device_.unsettle();
}

// Concluding an operation can add entries and call issue() again. The outer call takes those too.
SLUICE_HOT_ENTRY void HostCopies::issue_entries() {
  if (std::exchange(issuing_, true)) return;
  const bool gathers = route_ == Route::upload && has_only_small_ones() && device_.may_gather_copies();
  // The tasks of an open batch must not wait for a large copy, and its uses must not be moved.
  if (batch_ && (!gathers || linked_uses_ + entries_.size() > most_gathered)) close_batch();
  for (std::size_t index = 0; index < entries_.size(); ++index) {
    const Entry entry = entries_[index];
    const Transfer transfer = transfer_for(entry);
    if (bytes_of(transfer) == 0 || goes_directly(entry, transfer)) {
      join_batch(entry, transfer);
    } else {
      stage(entry, transfer);
    }
    const bool is_last = index + 1 == entries_.size();
    if (batch_ && (batch_bytes_ >= full_batch_bytes || (is_last && !gathers))) close_batch();
  }
  if (batch_) {
    if (linked_uses_ == 0) batch_->uses.reserve(most_gathered);
    batch_->link_uses(std::exchange(linked_uses_, batch_->uses.size()));
  }
  entries_.clear();
  added_bytes_ = largest_bytes_ = 0;
  issuing_ = false;
}

void HostCopies::join_batch(const Entry& entry, const Transfer& transfer) {
  if (!batch_) batch_ = &open();
  batch_->uses.emplace_back(*entry.copy, *batch_, entry.version, route_ == Route::upload);
  if (bytes_of(transfer) > 0) transfers_.push_back(transfer);
  batch_bytes_ += bytes_of(transfer);
}

SLUICE_RARE void HostCopies::stage(const Entry& entry, const Transfer& transfer) {
  Operation& operation = open();
  operation.uses.emplace_back(*entry.copy, operation, entry.version, route_ == Route::upload);
  operation.link_uses();
  const bool may_pin = entry.copy->datum->owns_mirror() && entry.copy->failures + 1 < copy_attempts;
  if (device_.journal()) device_.journal_copy(operation);
  device_.stage({.route = route_, .transfer = transfer, .may_pin = may_pin, .tag = &operation});
  device_.counters.staged_bytes += bytes_of(transfer);
  count(bytes_of(transfer));
}

Transfer HostCopies::transfer_for(const Entry& entry) const noexcept {
  const Pitched layout = entry.copy->datum->layout();
  void* packed = device_.address_of(*entry.copy);
  if (route_ == Route::upload) {
    return {packed, entry.mirror, layout.row_bytes, layout.rows, layout.row_bytes, layout.pitch_bytes};
  }
  return {entry.mirror, packed, layout.row_bytes, layout.rows, layout.pitch_bytes, layout.row_bytes};
}

// The last attempt is staged, in case it is the host memory that the driver objects to.
bool HostCopies::goes_directly(const Entry& entry, const Transfer& transfer) const {
  const std::size_t pitch_bytes = std::max(transfer.to_pitch_bytes, transfer.from_pitch_bytes);
  const Region region{.layout = {transfer.row_bytes, transfer.rows, pitch_bytes}};
  return entry.copy->failures + 1 < copy_attempts &&
         device_.backend()->reaches(entry.mirror, region.span_bytes());
}

Operation& HostCopies::open() {
  return device_.in_flight.open(route_ == Route::upload ? Operation::Kind::upload
                                                        : Operation::Kind::write_back);
}

void HostCopies::close_batch() {
  Operation& operation = *std::exchange(batch_, nullptr);
  Result<Event> event = Event::none;
  if (!device_.health()) [[unlikely]] {
    event = device_.health();  // Nothing would wait for a copy that did start.
  } else if (!transfers_.empty()) {
    event = device_.backend()->copy(route_, transfers_, nullptr);
  }
  if (event) count(batch_bytes_);
  transfers_.clear();
  batch_bytes_ = 0;
  const std::size_t linked_uses = std::exchange(linked_uses_, 0);
  if (linked_uses > 0) device_.resume_waiters_of(operation);
  if (event && *event != Event::none) operation.link_uses(linked_uses);
  device_.in_flight.watch(operation, route_, std::move(event));
}

void HostCopies::count(std::size_t size_bytes) {
  (route_ == Route::upload ? device_.counters.loaded_bytes : device_.counters.stored_bytes) += size_bytes;
}

}  // namespace sluice::detail
