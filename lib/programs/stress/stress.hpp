#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>

#include "common/hardware.hpp"

namespace sluice::tools {

struct StressSettings {
  Kind backend = Kind::host;
  SimulatedMachine machine = SimulatedMachine::ideal;
  std::size_t devices = 1;
  std::size_t threads = 4;
  std::size_t data = 64;
  std::size_t largest_bytes = 64 * KiB;
  std::optional<std::size_t> capacity_bytes = {};  // By default, a quarter of the data.
  double seconds = 10;
  std::uint64_t tasks = UINT64_MAX;
  std::uint64_t seed = 1;
  double watchdog_seconds = 30;
  // Called if nothing ends for that long. Threads that hang cannot be joined, so it should end the process.
  std::function<void(const std::string& report)> on_hang = {};
  HostLimits host = {};  // With a spill folder, some of the data have their homes in a file there.
};

struct StressReport {
  std::uint64_t tasks = 0;
  std::uint64_t checked_bytes = 0;
  std::uint64_t wrong_values = 0;
  std::uint64_t resizes = 0;
  std::map<Code, std::uint64_t> failures;  // Not counting those that the run asked for.
  std::string first_failure;
  std::vector<std::string> broken_invariants;
  Counters counters;
  HostUsage host;
  double seconds = 0;
  std::size_t early_resident_bytes = 0;  // After a tenth of the run.
  std::size_t final_resident_bytes = 0;
};

// Random tasks from several threads, on far more data than fit, with every input checked. Throws Error.
StressReport stress(const StressSettings& settings);

}  // namespace sluice::tools
