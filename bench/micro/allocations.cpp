// Counts heap allocations, sluice's included, by replacing operator new for the whole program.
#include <cstdlib>
#include <new>

#include "micro/suites.hpp"

namespace {
thread_local std::uint64_t count = 0;
}

std::uint64_t sluice::bench::allocations() noexcept { return count; }

void* operator new(std::size_t size) {
  ++count;
  if (void* memory = std::malloc(size == 0 ? 1 : size)) return memory;
  throw std::bad_alloc();
}
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, std::size_t /*size*/) noexcept { std::free(memory); }
