#include "failures/injection.hpp"

#include <dlfcn.h>
#include <pthread.h>

#include <cerrno>
#include <cstdlib>
#include <new>

namespace sluice::test {

Fuse allocations;
Fuse thread_starts;

}  // namespace sluice::test

void* operator new(std::size_t size_bytes, const std::nothrow_t& /*tag*/) noexcept {
  return sluice::test::allocations.blows() ? nullptr : std::malloc(size_bytes);
}
void* operator new(std::size_t size_bytes) {
  if (void* memory = operator new(size_bytes, std::nothrow)) return memory;
  throw std::bad_alloc();
}
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, std::size_t /*size_bytes*/) noexcept { std::free(memory); }

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): the C library's are reserved.
extern "C" [[gnu::visibility("default")]] int pthread_create(pthread_t* thread,
                                                             const pthread_attr_t* attributes,
                                                             void* (*start)(void*), void* argument) noexcept {
  static const auto real = reinterpret_cast<decltype(&pthread_create)>(dlsym(RTLD_NEXT, "pthread_create"));
  return sluice::test::thread_starts.blows() ? EAGAIN : real(thread, attributes, start, argument);
}
