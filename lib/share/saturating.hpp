// Sizes come from users and drivers, and one that wrapped round would pass for small.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <initializer_list>

namespace sluice::share::detail {

constexpr std::size_t sum(std::initializer_list<std::size_t> sizes) noexcept {
  std::size_t total = 0;
  for (const std::size_t size : sizes) total += std::min(size, SIZE_MAX - total);
  return total;
}

constexpr std::size_t minus(std::size_t a, std::size_t b) noexcept { return a - std::min(a, b); }

constexpr std::size_t product(std::size_t a, std::size_t b) noexcept {
  return b > 0 && a > SIZE_MAX / b ? SIZE_MAX : a * b;
}

constexpr std::size_t rounded_up(std::size_t size, std::size_t unit) noexcept {
  return sum({size, unit - 1}) / unit * unit;
}

}  // namespace sluice::share::detail
