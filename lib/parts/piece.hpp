#pragma once

#include <cstddef>
#include <cstdint>

#include "coherence/datum.hpp"
#include "support/atlas.hpp"
#include "support/lifeline.hpp"

namespace sluice::detail {

struct Claim;
struct InFamily;
struct Unsettled;

// An ordinary datum that holds a box of a whole, packed, and that no caller sees. A *home piece* has that box
// of the whole's own home for its home. Any other is a temporary.
struct Piece : Spot, ListHook<InFamily>, LooseHook<Unsettled> {
  Piece(Datum& bytes, const Box& of_whole, bool at_home, Lifeline& lifeline) noexcept
      : datum(bytes), box(of_whole), is_home(at_home), haulers(&lifeline) {}

  [[nodiscard]] std::size_t size_bytes() const noexcept { return box.size_bytes(); }
  // Nothing in its box has been written since it had all of it.
  [[nodiscard]] bool is_fresh() const noexcept { return stamp > 0 && stale_bytes == 0; }
  // Somebody may yet have it copied somewhere.
  [[nodiscard]] bool may_travel() const noexcept { return pins > views; }

  Datum& datum;
  Box box;
  const bool is_home;
  bool is_dropped = false;  // It is no use any more, and only stays until nothing touches it.
  bool was_prefetched = false;
  std::uint64_t stamp = 0;  // It has every write up to this one. 0 if it has not been filled.
  std::size_t authored_bytes = 0;
  std::size_t stale_bytes = 0;  // Written in its box since its stamp, or somewhat more.
  std::uint32_t pins = 0;       // One for each claim and haul that uses it,
  std::uint32_t views = 0;      // and of those, the claims that only read it where it lies.
  std::uint64_t sum_of = 0;     // The member whose reduction it has.
  SmallVector<Claim*, 2> haulers;
  Claim* guard = nullptr;  // The one of those that is writing it, or the home beneath it.
};

// What is known of some bytes of a whole.
struct Cell {
  Piece* author = nullptr;  // It answers for them. With none, they are in the home, if they have a value.
  std::uint64_t stamp = 0;  // Of their last write.
  Verdict presence = Verdict::go;  // Only if they have no author.
};

}  // namespace sluice::detail
