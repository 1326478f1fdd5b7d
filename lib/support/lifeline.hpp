#pragma once

#include <atomic>
#include <boost/container/small_vector.hpp>
#include <cstddef>
#include <list>
#include <memory>
#include <memory_resource>
#include <mutex>

#include "support/paths.hpp"

namespace sluice::detail {

// Host memory for a context's bookkeeping. A request that has been made changes many books in turn, and there
// is no undoing that halfway. So when the system refuses, this gives from a *spare* that was set aside, and
// no new request is made until a whole spare can be had again. It never throws. Thread-safe.
class Lifeline final : public std::pmr::memory_resource {
 public:
  Lifeline() { renew(0); }

  // Before a request is made. Throws std::bad_alloc if it could not be seen through.
  void provide_for(std::size_t flows) {
    // Relaxed, because a request that just misses the news is no different from one that was made before it.
    if (flows >= flows_provided_for_.load(std::memory_order_relaxed)) [[unlikely]] {
      renew(flows);
    }
  }
  // Before provide_for(), when more requests are about to be outstanding than ever were.
  void provide_for_one_more_request();

 private:
  struct Spare;

  void* do_allocate(std::size_t size_bytes, std::size_t alignment) override;
  void do_deallocate(void* memory, std::size_t size_bytes, std::size_t alignment) override;
  [[nodiscard]] bool do_is_equal(const memory_resource& other) const noexcept override {
    return this == &other;
  }
  void renew(std::size_t flows);
  void* draw(std::size_t size_bytes) noexcept;
  bool take_back(void* memory) noexcept;

  std::atomic<std::size_t> flows_provided_for_ = 0;  // 0 once the spare has been drawn on, or outgrown.
  std::atomic<std::size_t> blocks_drawn_ = 0;
  std::atomic<std::size_t> requests_ = 0;

  std::mutex mutex_;                          // Guards what follows.
  std::list<std::shared_ptr<Spare>> spares_;  // The newest first. The others still have blocks out.
  std::size_t most_flows_ = 64;
};

// For the containers of oneTBB and Boost, which cannot take std::pmr's allocator.
template <class T>
struct LifelineAllocator {
  using value_type = T;  // NOLINT(readability-identifier-naming): the standard's name.

  LifelineAllocator(std::pmr::memory_resource* source) noexcept : lifeline(source) {}
  template <class Other>
  LifelineAllocator(const LifelineAllocator<Other>& other) noexcept : lifeline(other.lifeline) {}
  bool operator==(const LifelineAllocator&) const noexcept = default;

  T* allocate(std::size_t count) { return std::pmr::polymorphic_allocator<T>(lifeline).allocate(count); }
  void deallocate(T* first, std::size_t count) {
    std::pmr::polymorphic_allocator<T>(lifeline).deallocate(first, count);
  }

  std::pmr::memory_resource* lifeline;
};

// A vector that needs the lifeline only beyond `Size` elements.
template <class T, std::size_t Size>
class SmallVector : public boost::container::small_vector<T, Size, LifelineAllocator<T>> {
  using Base = boost::container::small_vector<T, Size, LifelineAllocator<T>>;

 public:
  explicit SmallVector(Lifeline* lifeline) noexcept
      : Base(typename Base::allocator_type(LifelineAllocator<T>(lifeline))) {}
};

}  // namespace sluice::detail
