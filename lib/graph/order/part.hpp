// A graph as the search for an order sees it: sizes and structure, for one device.
#pragma once

#include <cstdint>
#include <vector>

#include "graph/order/permutation.hpp"

namespace sluice::graph::detail {

using Bytes = std::int64_t;

// A datum from one overwrite to the next. Updates do not end it, because they need no new room.
struct Life {
  Bytes size = 0;
  bool wanted = false;  // By the host, or by a task after this part.
};

struct Touch {
  Index life = none;
  bool reads = false;
  bool writes = false;
  bool is_minor = false;  // Much smaller than the task's largest.
};

// Tasks that can run together, because no path between two of them leaves the part. Their numbers are a valid
// order.
struct Part {
  [[nodiscard]] Index tasks() const noexcept { return touches.size(); }

  std::vector<Life> lives = {};
  Rows<Touch> touches = {};
  Rows<Index> predecessors = {};
};

// The tasks of a part that have one label, as a part of their own.
class Splitter {
 public:
  // `label` is by task. The pieces will run in the order of their labels.
  Splitter(const Part& whole, const std::vector<Index>& label);

  [[nodiscard]] Index size() const noexcept { return members_.size(); }
  // The numbers that a piece's tasks have in the whole.
  [[nodiscard]] std::span<const Index> members(Index piece) const noexcept { return members_[piece]; }
  // Once for each.
  Part cut_out(Index piece);

 private:
  struct Renamed {
    Index last_piece = 0;
    Index piece = none;  // The one in which it is called `life`.
    Index life = none;
  };

  const Part& whole_;
  const std::vector<Index>& label_;
  Rows<Index> members_;
  std::vector<Index> number_in_piece_;
  std::vector<Renamed> renamed_;
};

// Labels the groups of tasks that share neither lives nor dependencies.
std::vector<Index> components(const Part& part);

}  // namespace sluice::graph::detail
