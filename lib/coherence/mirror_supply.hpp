#pragma once

#include <cstddef>

#include "coherence/datum.hpp"
#include "dispatch/lifetime.hpp"
#include "memory/host_memory.hpp"

namespace sluice::detail {

// Mirrors for the data that have no home on the host. Thread-safe, and safe with a token held. Needs an open
// Scope.
class MirrorSupply {
 public:
  MirrorSupply(Lifetime& lifetime, HostMemory& host_memory) noexcept
      : lifetime_(lifetime), host_memory_(host_memory) {}

  // Does nothing if the datum has one.
  Status provide(Datum& datum);
  void free(void* mirror, std::size_t size_bytes);

 private:
  Lifetime& lifetime_;
  HostMemory& host_memory_;
};

}  // namespace sluice::detail
