// The texts that Context::report() gives.
#pragma once

#include <span>
#include <string>

#include "observe/journal.hpp"
#include "sluice/counters.hpp"

namespace sluice::detail {

struct DeviceCounters {
  std::string name;
  Counters counters;
};

std::string counters_table(std::span<const DeviceCounters> devices, const HostUsage& host);
std::string counters_json(std::span<const DeviceCounters> devices, const HostUsage& host);
std::string timeline_json(const History& history);
std::string trace_text(const History& history);

}  // namespace sluice::detail
