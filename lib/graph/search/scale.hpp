#pragma once

#include "graph/program.hpp"

namespace sluice::graph::detail {

// What a run takes.
struct Outcome {
  std::uint64_t moved_bytes = 0;
  double seconds = 0;
};

// The share of memory beyond which more headroom gains nothing. A device that paces itself has as much.
inline constexpr double enough_headroom = 0.05;

// Weighs outcomes against each other, in seconds. Lower is better.
class Scale {
 public:
  // By time, or else by traffic alone.
  Scale(const Program& program, bool by_time);

  // `headroom` is the share of memory that the run keeps for loading ahead.
  [[nodiscard]] double weigh(const Outcome& outcome, double headroom) const noexcept;
  // The most that any other plan could take off that weight.
  [[nodiscard]] double possible_saving(double weight) const noexcept { return weight - least_weight_; }
  [[nodiscard]] bool is_near_ideal(double weight) const noexcept;
  // No order can beat this.
  [[nodiscard]] const Outcome& ideal() const noexcept { return ideal_; }
  // With all the devices copying at once.
  [[nodiscard]] double link_seconds(std::uint64_t bytes) const noexcept {
    return static_cast<double>(bytes) / bytes_per_second_;
  }

 private:
  bool by_time_;
  double bytes_per_second_;
  Outcome ideal_;
  double least_weight_;
};

// By task: the longest chain of work from its start to the program's end.
std::vector<double> seconds_to_end(const Program& program);

}  // namespace sluice::graph::detail
