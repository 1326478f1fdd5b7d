// The write-back engine. tests/models/write_back.pml checks the protocol.
//
// A batch records the version of each copy in it. At its end, each copy is one of:
//   current             the mirror is now current, and the copy is clean
//   written again here  it is still the owner, and still owes a write-back
//   written elsewhere   it is stale, and owes nothing
//   failed              it is still the owner; after `copy_attempts` in a row it is *stuck*, and is
//                       left alone until somebody asks again
// Only those that end up unpinned and not owned count as reclaimed.
#pragma once

#include <cstddef>

#include "manager/host_copies.hpp"

namespace sluice::detail {

class WriteBack {
 public:
  explicit WriteBack(Device& device) noexcept : device_(device), copies_(device, Route::download) {}

  // Puts an owner in the next batch. If its writer or its mirror is busy, a review brings it back later.
  void add(Copy& copy);
  bool issue() { return copies_.issue(); }
  // The device calls issue() before long, and until then other small ones may join.
  bool issue_unless_small() { return !copies_.has_only_small_ones() && issue(); }
  void gather_up_to(std::size_t small_copy_bytes) noexcept { copies_.gather_up_to(small_copy_bytes); }
  void conclude(Operation& batch, const Status& outcome);

  // Cleaning ahead of need. It stores only what is about to be evicted anyway.
  void note_eviction(std::size_t size_bytes) noexcept { evicted_bytes_ += size_bytes; }
  void clean_next_victims() {
    if (evicted_bytes_ > 0) clean_victims();
  }
  void clean_dead(Copy& copy);

  [[nodiscard]] bool may_have_stuck_copies() const noexcept { return !last_failure_.ok(); }
  [[nodiscard]] const Status& last_failure() const noexcept { return last_failure_; }
  void retry_stuck_copies();

 private:
  void clean_victims();
  void give_up(Copy& copy, const Error& cause);

  Device& device_;
  HostCopies copies_;
  std::size_t evicted_bytes_ = 0;
  Status last_failure_;
};

}  // namespace sluice::detail
