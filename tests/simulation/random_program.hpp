#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "sluice/counters.hpp"

namespace sluice::test {

struct Totals {
  Counters devices;
  std::uint64_t host_evictions = 0;
  std::uint64_t disk_bytes = 0;
  std::uint64_t failed_disk_copies = 0;
};

// Runs the production code through the random program that `seed` stands for, on 1 to 8 simulated devices.
// Values are compared with a serial run, every error must have a cause, and the books are audited after every
// step. Returns the first thing that was wrong, and adds what it did to `totals`.
std::optional<std::string> run_random_program(std::uint64_t seed, Totals& totals);
// The same for a program on parts and changing sizes, with 1 to 3 devices.
std::optional<std::string> run_family_program(std::uint64_t seed, Totals& totals);

}  // namespace sluice::test
