#pragma once

#include <cmath>

#include "graph/order/part.hpp"

namespace sluice::graph::detail {

// A valid order of a part, seen as a direction in which to cross it.
struct Sweep {
  // The ranks of a life's first and last touches.
  struct Span {
    Index first = none;
    Index last = none;
  };
  // A place near the middle at which to split the sweep.
  struct Cut {
    Index rank = 0;
    Bytes bytes = 0;             // The loads and stores that splitting adds.
    double sparsity = HUGE_VAL;  // Those, over the product of the halves' lengths.
  };

  Sweep(const Part& part, Order tasks, Bytes capacity);

  // How far a task's places in the two lie apart on average, as a share of the length: 0 if the sweeps are
  // the same, and a third if they are unrelated.
  [[nodiscard]] double distance(const Sweep& other) const noexcept;
  // The same, but a sweep is also near its own reverse.
  [[nodiscard]] double angle(const Sweep& other) const noexcept;

  Order order;
  std::vector<Index> rank;  // By task.
  std::vector<Span> spans;  // By life.
  double overflow = 0;      // The live bytes beyond the capacity, summed over the tasks.
  Cut cut;                  // The sparsest.
};

}  // namespace sluice::graph::detail
