#include "support/lifeline.hpp"

#include <algorithm>
#include <bit>
#include <functional>
#include <new>
#include <optional>
#include <span>

#include "support/check.hpp"

namespace sluice::detail {

// Its pages are not touched until it is drawn on.
struct Lifeline::Spare {
  explicit Spare(std::size_t most_flows)
      : flows(most_flows), bytes(std::allocator<std::byte>().allocate(size_for(flows)), size_for(flows)) {}
  Spare(const Spare&) = delete;
  Spare& operator=(const Spare&) = delete;
  ~Spare() {
    pool.reset();
    std::allocator<std::byte>().deallocate(bytes.data(), bytes.size());
  }

  static std::size_t size_for(std::size_t flows) noexcept { return (flows + 1024) * 1024; }
  [[nodiscard]] bool contains(const void* memory) const noexcept {
    return !std::less()(memory, static_cast<const void*>(bytes.data())) &&
           std::less()(memory, static_cast<const void*>(bytes.data() + bytes.size()));
  }

  const std::size_t flows;
  const std::span<std::byte> bytes;
  std::pmr::monotonic_buffer_resource unused{bytes.data(), bytes.size(), std::pmr::null_memory_resource()};
  std::optional<std::pmr::unsynchronized_pool_resource> pool;
  std::size_t blocks = 0;
};

void* Lifeline::do_allocate(std::size_t size_bytes, std::size_t alignment) {
  ensure(alignment <= __STDCPP_DEFAULT_NEW_ALIGNMENT__, "bookkeeping needs no special alignment");
  try {
    return ::operator new(size_bytes);
  } catch (const std::bad_alloc&) {
    return draw(size_bytes, alignment);
  }
}

void Lifeline::do_deallocate(void* memory, std::size_t size_bytes, std::size_t alignment) {
  if (blocks_drawn_.load() == 0 || !take_back(memory, size_bytes, alignment)) ::operator delete(memory);
}

SLUICE_RARE void Lifeline::renew(std::size_t flows) {
  const std::lock_guard lock(mutex_);
  if (flows < flows_provided_for_.load()) return;
  const std::size_t so_far = spares_.empty() ? 64 : spares_.front()->flows;
  spares_.push_front(std::make_shared<Spare>(std::max(so_far, std::bit_ceil(flows + 1))));
  spares_.remove_if([&](const auto& spare) { return spare != spares_.front() && spare->blocks == 0; });
  flows_provided_for_ = spares_.front()->flows;
}

void* Lifeline::draw(std::size_t size_bytes, std::size_t alignment) noexcept {
  const std::lock_guard lock(mutex_);
  Spare& spare = *spares_.front();
  flows_provided_for_ = 0;
  ++spare.blocks;
  ++blocks_drawn_;
  try {
    if (!spare.pool) spare.pool.emplace(&spare.unused);
    return spare.pool->allocate(size_bytes, alignment);
  } catch (const std::bad_alloc&) {
    stop_for_broken("the spare host memory lasts until the requests that were made have ended");
  }
}

bool Lifeline::take_back(void* memory, std::size_t size_bytes, std::size_t alignment) noexcept {
  const std::lock_guard lock(mutex_);
  const auto owner =
      std::ranges::find_if(spares_, [&](const auto& spare) { return spare->contains(memory); });
  if (owner == spares_.end()) return false;
  (*owner)->pool->deallocate(memory, size_bytes, alignment);
  --blocks_drawn_;
  if (--(*owner)->blocks == 0 && owner != spares_.begin()) spares_.erase(owner);
  return true;
}

}  // namespace sluice::detail
