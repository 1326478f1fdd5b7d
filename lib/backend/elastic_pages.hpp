#pragma once

#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <map>

#include "backend/pages.hpp"

namespace sluice::detail {

// The pools of the back ends that are made of host memory. Each is the front of a longer run of addresses,
// whose rest is out of reach and costs nothing. Not thread-safe.
class ElasticPages {
 public:
  explicit ElasticPages(Backing backing) noexcept : backing_(backing) {}

  // Its memory is null on failure. Where addresses are rationed, it gets no more than it needs now.
  Pool allocate(std::size_t size_bytes, std::size_t most_bytes) {
    rlimit addresses{};
    const bool is_rationed = getrlimit(RLIMIT_AS, &addresses) != 0 || addresses.rlim_cur != RLIM_INFINITY;
    const std::size_t reserved_bytes = is_rationed ? size_bytes : std::max(size_bytes, most_bytes);
    const int flags = MAP_PRIVATE | MAP_ANONYMOUS | (backing_ == Backing::promised ? 0 : MAP_NORESERVE);
    auto record = Reserved{{nullptr, reserved_bytes}}.extract(nullptr);  // Made first, since that may throw.
    void* memory = mmap(nullptr, reserved_bytes, PROT_NONE, flags, -1, 0);
    if (memory == MAP_FAILED) return {};
    if (!resize(memory, 0, size_bytes)) {
      unmap_pages(memory, reserved_bytes);
      return {};
    }
    record.key() = memory;
    reserved_.insert(std::move(record));
    return {memory, reserved_bytes};
  }

  // False if the system refuses.
  static bool resize(void* memory, std::size_t old_bytes, std::size_t new_bytes) noexcept {
    const auto page_bytes = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
    const auto whole = [&](std::size_t size_bytes) {
      return (size_bytes + page_bytes - 1) / page_bytes * page_bytes;
    };
    const std::size_t low = whole(std::min(old_bytes, new_bytes));
    const std::size_t size_bytes = whole(std::max(old_bytes, new_bytes)) - low;
    void* tail = static_cast<std::byte*>(memory) + low;
    if (new_bytes > old_bytes) return mprotect(tail, size_bytes, PROT_READ | PROT_WRITE) == 0;
    discard_pages(tail, size_bytes);
    return mprotect(tail, size_bytes, PROT_NONE) == 0;
  }

  // For a pool, or for pages that were mapped plainly.
  void free(void* memory, std::size_t size_bytes) noexcept {
    const auto pool = reserved_.extract(memory);
    unmap_pages(memory, pool ? pool.mapped() : size_bytes);
  }

 private:
  using Reserved = std::map<void*, std::size_t>;

  const Backing backing_;
  Reserved reserved_;
};

}  // namespace sluice::detail
