#include "manager/host_copies.hpp"

#include "coherence/registry.hpp"
#include "manager/device.hpp"

namespace sluice::detail {
namespace {

// Past this, an event costs little beside the copy, and an earlier end is worth more.
constexpr std::size_t full_batch_bytes = 1 * MiB;

}  // namespace

void HostCopies::add(Copy& copy, Version version, void* mirror) {
  entries_.push_back({&copy, version, mirror});
  device_.unsettle();
}

// Concluding an operation can add entries and call issue() again. The outer call takes those too.
SLUICE_HOT_ENTRY void HostCopies::issue_entries() {
  if (std::exchange(issuing_, true)) return;
  for (std::size_t index = 0; index < entries_.size(); ++index) {
    const Entry entry = entries_[index];
    const Transfer transfer = transfer_for(entry);
    const std::size_t size_bytes = entry.copy->datum->size_bytes();
    if (size_bytes == 0 || goes_directly(entry, transfer)) {
      if (!batch_) batch_ = &open();
      batch_->uses.emplace_back(*entry.copy, *batch_, entry.version, route_ == Route::upload);
      if (size_bytes > 0) transfers_.push_back(transfer);
      batch_bytes_ += size_bytes;
    } else {
      Operation& operation = open();
      operation.uses.emplace_back(*entry.copy, operation, entry.version, route_ == Route::upload);
      operation.link_uses();
      const bool may_pin = entry.copy->datum->owns_mirror() && entry.copy->failures + 1 < copy_attempts;
      if (device_.journal()) device_.journal_copy(operation);
      device_.stage({.route = route_, .transfer = transfer, .may_pin = may_pin, .tag = &operation});
      device_.counters.staged_bytes += size_bytes;
      count(size_bytes);
    }
    if (batch_ && (batch_bytes_ >= full_batch_bytes || index + 1 == entries_.size())) close_batch();
  }
  entries_.clear();
  issuing_ = false;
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
  Result<Event> event =
      transfers_.empty() ? Event::none : device_.backend()->copy(route_, transfers_, nullptr);
  if (event) count(batch_bytes_);
  transfers_.clear();
  batch_bytes_ = 0;
  if (event && *event != Event::none) operation.link_uses();
  device_.in_flight.watch(operation, route_, std::move(event));
}

void HostCopies::count(std::size_t size_bytes) {
  (route_ == Route::upload ? device_.counters.loaded_bytes : device_.counters.stored_bytes) += size_bytes;
}

}  // namespace sluice::detail
