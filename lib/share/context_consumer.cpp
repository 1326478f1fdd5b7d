#include "share/saturating.hpp"
#include "sluice/share/consumer.hpp"

namespace sluice::share {
namespace {

// A driver takes memory in whole granules, so a pool that ended inside one would give back less than it
// seemed to.
std::size_t in_whole_granules(std::size_t size_bytes) noexcept {
  constexpr std::size_t granule_bytes = 2 * MiB;
  return size_bytes < granule_bytes || size_bytes == SIZE_MAX ? size_bytes
                                                              : size_bytes / granule_bytes * granule_bytes;
}

}  // namespace

Consumer consumer_of(Context& context, Place device, std::string name, int priority) {
  const auto held_bytes = [&context, device] {
    const Usage usage = context.usage(device);
    return usage.has_pool ? usage.capacity_bytes : 0;
  };
  const auto limit = [&context, device](std::size_t most_bytes, std::chrono::milliseconds patience) {
    return context.limit_pool_blocking(device, in_whole_granules(most_bytes), patience);
  };
  held_bytes();  // Throws now for a place that is no device.
  return {
      .name = std::move(name),
      .priority = priority,
      .probe = [held_bytes](auto /*patience*/) { return Holding{.bytes = held_bytes(), .divisible = true}; },
      .let_go = [held_bytes, limit](
                    std::size_t bytes,
                    auto patience) { return limit(detail::minus(held_bytes(), bytes), patience); },
      .restore = limit};
}

}  // namespace sluice::share
