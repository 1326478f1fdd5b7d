#pragma once

#include <optional>
#include <unordered_map>

#include "graph/sequence/pending.hpp"

namespace sluice::graph::detail {

// The parts of one whole that a backlog tracks.
struct Clan {
  const Data* whole = nullptr;
  LooseList<TrackedDatum, InClan> parts;
  sluice::detail::Grid grid;
  std::optional<sluice::detail::Atlas>
      atlas;  // Dropped if it has run out of memory, and the list then serves.
};

// Finds the tracked parts that share bytes with a datum.
class Relatives {
 public:
  // Does nothing unless it is a part. If this throws, nothing has changed.
  void add(TrackedDatum& datum);
  void remove(TrackedDatum& datum) noexcept;

  [[nodiscard]] bool empty() const noexcept { return clans_.empty(); }
  [[nodiscard]] std::vector<const TrackedDatum*> parts_overlapping(const TrackedDatum& datum) const;

 private:
  std::unordered_map<Data, Clan> clans_;  // By whole.
};

}  // namespace sluice::graph::detail
