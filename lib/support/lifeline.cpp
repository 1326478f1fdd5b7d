#include "support/lifeline.hpp"

#include <algorithm>
#include <bit>
#include <boost/interprocess/mem_algo/rbtree_best_fit.hpp>
#include <boost/interprocess/sync/mutex_family.hpp>
#include <functional>
#include <new>
#include <span>

#include "support/check.hpp"

namespace sluice::detail {

// Its pages are not touched until it is drawn on.
struct Lifeline::Spare {
  using Heap = boost::interprocess::rbtree_best_fit<boost::interprocess::null_mutex_family, void*,
                                                    __STDCPP_DEFAULT_NEW_ALIGNMENT__>;

  explicit Spare(std::size_t size_bytes)
      : bytes(std::allocator<std::byte>().allocate(size_bytes), size_bytes) {}
  Spare(const Spare&) = delete;
  Spare& operator=(const Spare&) = delete;
  ~Spare() { std::allocator<std::byte>().deallocate(bytes.data(), bytes.size()); }

  [[nodiscard]] bool contains(const void* memory) const noexcept {
    return !std::less()(memory, static_cast<const void*>(bytes.data())) &&
           std::less()(memory, static_cast<const void*>(bytes.data() + bytes.size()));
  }

  const std::span<std::byte> bytes;
  Heap* heap = nullptr;  // It lies at the start of the bytes.
  std::size_t blocks = 0;
};

void* Lifeline::do_allocate(std::size_t size_bytes, std::size_t alignment) {
  ensure(alignment <= __STDCPP_DEFAULT_NEW_ALIGNMENT__, "bookkeeping needs no special alignment");
  try {
    return ::operator new(size_bytes);
  } catch (const std::bad_alloc&) {
    return draw(size_bytes);
  }
}

void Lifeline::do_deallocate(void* memory, std::size_t /*size_bytes*/, std::size_t /*alignment*/) {
  if (blocks_drawn_.load() == 0 || !take_back(memory)) ::operator delete(memory);
}

SLUICE_RARE void Lifeline::provide_for_one_more_request() {
  if (std::has_single_bit(++requests_)) flows_provided_for_ = 0;
}

SLUICE_RARE void Lifeline::renew(std::size_t flows) {
  constexpr std::size_t least_bytes = 1U << 20U;
  constexpr std::size_t bytes_each = 1024;
  const std::lock_guard lock(mutex_);
  if (flows < flows_provided_for_.load()) return;
  most_flows_ = std::max(most_flows_, std::bit_ceil(flows + 1));
  spares_.push_front(std::make_shared<Spare>(
      least_bytes + bytes_each * (most_flows_ + std::bit_ceil(requests_.load() + 1))));
  spares_.remove_if([&](const auto& spare) { return spare != spares_.front() && spare->blocks == 0; });
  flows_provided_for_ = most_flows_;
}

void* Lifeline::draw(std::size_t size_bytes) noexcept {
  const std::lock_guard lock(mutex_);
  Spare& spare = *spares_.front();
  flows_provided_for_ = 0;
  ++spare.blocks;
  ++blocks_drawn_;
  if (!spare.heap) spare.heap = ::new (spare.bytes.data()) Spare::Heap(spare.bytes.size(), 0);
  void* memory = spare.heap->allocate(size_bytes);
  ensure(memory != nullptr, "the spare host memory lasts until the requests that were made have ended");
  return memory;
}

bool Lifeline::take_back(void* memory) noexcept {
  const std::lock_guard lock(mutex_);
  const auto owner =
      std::ranges::find_if(spares_, [&](const auto& spare) { return spare->contains(memory); });
  if (owner == spares_.end()) return false;
  (*owner)->heap->deallocate(memory);
  --blocks_drawn_;
  if (--(*owner)->blocks == 0 && owner != spares_.begin()) spares_.erase(owner);
  return true;
}

}  // namespace sluice::detail
