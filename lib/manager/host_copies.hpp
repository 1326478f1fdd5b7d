#pragma once

#include <cstddef>
#include <vector>

#include "manager/copy.hpp"

namespace sluice::detail {

// Gathers copies in one direction between a device and the host. Small ones share an operation, and so an
// event. One whose host memory the device cannot reach becomes an operation of its own, on the stager.
//
// A batch of small uploads can stay open for the uploads of other tasks. It is then the writer of its copies,
// but no stream can wait for it, so those tasks are granted once it has been queued.
class HostCopies {
 public:
  HostCopies(Device& device, Route route) noexcept : device_(device), route_(route) {}

  // Concludes nothing, so the caller may be walking the lists.
  void add(Copy& copy, Version version, void* mirror);
  // Queues what was added. Operations that fail or end at once are concluded here. Returns whether there was
  // any.
  bool issue() {
    if (entries_.empty()) return false;
    issue_entries();
    return true;
  }
  bool issue_gathered() {
    if (!batch_) return false;
    close_batch();
    return true;
  }
  [[nodiscard]] bool is_open(const Operation& operation) const noexcept { return &operation == batch_; }
  void gather_up_to(std::size_t small_copy_bytes) noexcept { small_copy_bytes_ = small_copy_bytes; }
  // Whether what was added is small, and leaves room in its batch.
  [[nodiscard]] bool has_only_small_ones() const noexcept {
    return small_copy_bytes_ > 0 && largest_bytes_ <= small_copy_bytes_ && added_bytes_ < full_batch_bytes &&
           entries_.size() < most_gathered;
  }

 private:
  // Past this, an event costs little beside the copy, and an earlier end is worth more.
  static constexpr std::size_t full_batch_bytes = 1 * MiB;
  static constexpr std::size_t most_gathered = 64;

  struct Entry {
    Copy* copy;
    Version version;
    void* mirror;
  };

  void issue_entries();
  void join_batch(const Entry& entry, const Transfer& transfer);
  void stage(const Entry& entry, const Transfer& transfer);
  [[nodiscard]] Transfer transfer_for(const Entry& entry) const noexcept;
  [[nodiscard]] bool goes_directly(const Entry& entry, const Transfer& transfer) const;
  Operation& open();
  void close_batch();
  void count(std::size_t size_bytes);

  Device& device_;
  const Route route_;
  std::size_t small_copy_bytes_ = 0;
  std::vector<Entry> entries_;
  std::size_t added_bytes_ = 0;
  std::size_t largest_bytes_ = 0;
  bool issuing_ = false;
  Operation* batch_ = nullptr;
  std::vector<Transfer> transfers_;
  std::size_t batch_bytes_ = 0;
  std::size_t linked_uses_ = 0;  // Of a batch that was left open.
};

}  // namespace sluice::detail
