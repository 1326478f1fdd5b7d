// What a simulated machine charges beyond the link's rate. docs/reference/simulator.md gives the source of
// each figure.
#pragma once

#include <chrono>
#include <cstddef>

#include "sluice/simulator.hpp"

namespace sluice::detail {

struct MachineCosts {
  using Time = std::chrono::nanoseconds;

  // Of the host's time.
  Time launch = {};
  Time copy_call = {};
  Time record = {};
  Time wait = {};
  Time query = {};
  double pin_ns_per_byte = 0;
  double staging_ns_per_byte = 0;
  // Of the link's time, for each copy, whether it has a call of its own or not.
  Time copy_start = {};
  std::size_t small_copy_bytes = 0;
};

constexpr MachineCosts costs_of(SimulatedMachine machine) noexcept {
  using namespace std::chrono_literals;
  if (machine == SimulatedMachine::ideal) return {};
  const bool is_older = machine == SimulatedMachine::pcie4;
  return {.launch = 1600ns,
          .copy_call = 1200ns,
          .record = is_older ? 240ns : 90ns,
          .wait = is_older ? 250ns : 90ns,
          .query = is_older ? 1000ns : 80ns,
          .pin_ns_per_byte = 0.1,
          .staging_ns_per_byte = 0.025,
          .copy_start = 2300ns,
          .small_copy_bytes = 128 * KiB};
}

}  // namespace sluice::detail
