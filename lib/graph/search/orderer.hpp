#pragma once

#include "graph/order/blocking.hpp"
#include "graph/order/part.hpp"
#include "graph/search/budget.hpp"

namespace sluice::graph::detail {

// Finds orders of a program for its smallest device, and charges them to a budget. An order's *fill* is the
// share of memory that it is made for. The rest lets the next block load behind this one, and absorbs
// fragmentation.
class Orderer {
 public:
  Orderer(const Program& program, Budget& budget);

  Blocking order_for(double fill);

  [[nodiscard]] double likeliest_fill() const noexcept { return likeliest_fill_; }
  // What the latest order took to find.
  [[nodiscard]] double latest_seconds() const noexcept { return latest_seconds_; }
  [[nodiscard]] const Part& part() const noexcept { return part_; }

 private:
  Budget& budget_;
  Part part_;
  Bytes capacity_;
  double likeliest_fill_;
  double latest_seconds_ = 0;
};

}  // namespace sluice::graph::detail
