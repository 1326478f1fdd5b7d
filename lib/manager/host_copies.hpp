#pragma once

#include <cstddef>
#include <vector>

#include "manager/copy.hpp"

namespace sluice::detail {

// Gathers copies in one direction between a device and the host. Small ones share an operation, and so an
// event. One whose host memory the device cannot reach becomes an operation of its own, on the stager.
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

 private:
  struct Entry {
    Copy* copy;
    Version version;
    void* mirror;
  };

  void issue_entries();
  [[nodiscard]] Transfer transfer_for(const Entry& entry) const noexcept;
  [[nodiscard]] bool goes_directly(const Entry& entry, const Transfer& transfer) const;
  Operation& open();
  void close_batch();
  void count(std::size_t size_bytes);

  Device& device_;
  const Route route_;
  std::vector<Entry> entries_;
  bool issuing_ = false;
  Operation* batch_ = nullptr;
  std::vector<Transfer> transfers_;
  std::size_t batch_bytes_ = 0;
};

}  // namespace sluice::detail
