#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <forward_list>
#include <memory>
#include <memory_resource>
#include <new>
#include <utility>

#include "support/paths.hpp"

namespace sluice::detail {

// Storage for many small objects of one type, with no header on each and no allocation in a steady state.
// Not thread-safe. Objects that are still alive at the end are not destroyed.
template <class T>
class Recycler {
 public:
  explicit Recycler(std::pmr::memory_resource* memory) noexcept : slabs_(memory) {}

  template <class... Args>
  T& make(Args&&... args) {
#ifdef __SANITIZE_ADDRESS__
    // Reuse would hide a use after free.
    return *slabs_.get_allocator().template new_object<T>(std::forward<Args>(args)...);
#else
    if (!free_) grow();
    Slot* slot = std::exchange(free_, free_->next);
    return *::new (static_cast<void*>(slot)) T(std::forward<Args>(args)...);
#endif
  }

  void destroy(T& object) noexcept {
#ifdef __SANITIZE_ADDRESS__
    slabs_.get_allocator().delete_object(&object);
#else
    std::destroy_at(&object);
    free_ = ::new (static_cast<void*>(&object)) Slot{free_};
#endif
  }

 private:
  union Slot {
    Slot* next;
    alignas(T) std::array<std::byte, sizeof(T)> bytes;
  };
  using Slab = std::array<Slot, 64>;

  SLUICE_RARE void grow() {
    Slab& slab = slabs_.emplace_front();
    std::for_each(slab.rbegin(), slab.rend(), [&](Slot& slot) { slot.next = std::exchange(free_, &slot); });
  }

  std::pmr::forward_list<Slab> slabs_;
  Slot* free_ = nullptr;
};

}  // namespace sluice::detail
