#pragma once

#include <string>

#include "cache/cache.hpp"
#include "dispatch/agenda.hpp"
#include "memory/pool_memory.hpp"
#include "sluice/counters.hpp"

namespace sluice::detail {

// The lower parts that every protocol of a device works on.
struct Ground {
  const std::string& device_name;
  PoolMemory& pool;
  Cache& cache;
  Counters& counters;
  Agenda& agenda;
  Lifeline& lifeline;
};

}  // namespace sluice::detail
