// The write-back engine. tests/models/write_back.pml checks the protocol.
//
// A batch records the version of each copy in it. At its end, each copy is one of:
//   current             the mirror is now current, and the copy is clean
//   written again here  it is still the owner, and still owes a write-back
//   written elsewhere   it is stale, and owes nothing
//   failed              it is still the owner; after `transfer_attempts` in a row it is *stuck*, and is
//                       left alone until somebody asks again
// A copy is stuck too, with no failure, while the caller's grants on the host leave no mirror for it.
// Only those that end up unanchored and not owned count as reclaimed.
#pragma once

#include <cstddef>

#include "place/ground.hpp"
#include "transfer/batcher.hpp"

namespace sluice::detail {

class WriteBack {
 public:
  WriteBack(const Ground& ground, Batcher& downloads) noexcept : ground_(ground), downloads_(downloads) {}

  // Puts an owner in the open batch. If its writer is busy, or its mirror busy or absent, a review brings it
  // back later.
  void add(Copy& copy) { begin(copy, false); }
  // The same for one whose room is wanted, which may hand its ownership to a peer instead.
  void clean(Copy& copy) { begin(copy, true); }
  // For the owners in a reservation's windows.
  void clean_windows(const Reservation& reservation);
  void conclude(Operation& batch);

  void note_refusal(const MirrorRefusal& refusal);
  void clean_dead_copies();

  [[nodiscard]] bool may_have_stuck_copies() const noexcept { return !last_failure_.ok(); }
  [[nodiscard]] const Status& last_failure() const noexcept { return last_failure_; }
  void retry_stuck_copies();

 private:
  void begin(Copy& copy, bool only_wants_room);
  void give_up(Copy& copy, const Error& cause);

  const Ground ground_;
  Batcher& downloads_;
  Status last_failure_;
};

}  // namespace sluice::detail
