#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <numeric>
#include <queue>
#include <span>
#include <vector>

namespace sluice::graph::detail {

using Index = std::uint32_t;
inline constexpr Index none = UINT32_MAX;

template <class T>
using MinHeap = std::priority_queue<T, std::vector<T>, std::greater<>>;

// Rows of different lengths in one allocation, built one row after another.
template <class T>
class Rows {
 public:
  void add(const T& item) { items_.push_back(item); }
  [[nodiscard]] std::span<T> open_row() noexcept { return std::span(items_).subspan(starts_.back()); }
  void end_row() { starts_.push_back(static_cast<Index>(items_.size())); }
  void end_row_as_set() {
    std::ranges::sort(open_row());
    items_.erase(std::unique(items_.begin() + starts_.back(), items_.end()), items_.end());
    end_row();
  }

  [[nodiscard]] Index size() const noexcept { return static_cast<Index>(starts_.size() - 1); }
  [[nodiscard]] std::span<const T> operator[](std::size_t row) const noexcept {
    return std::span(items_).subspan(starts_[row], starts_[row + 1] - starts_[row]);
  }
  [[nodiscard]] std::span<const T> items() const noexcept { return items_; }
  [[nodiscard]] Index index_of(const T& item) const noexcept {
    return static_cast<Index>(&item - items_.data());
  }

  // For each of `columns` values, the rows that contain it, in order.
  [[nodiscard]] Rows transposed(std::size_t columns) const {
    Rows result;
    result.starts_.assign(columns + 1, 0);
    for (const T column : items_) ++result.starts_[column];
    std::partial_sum(result.starts_.begin(), result.starts_.end(), result.starts_.begin());
    result.items_.resize(items_.size());
    for (Index row = size(); row-- > 0;) {
      for (const T column : (*this)[row]) result.items_[--result.starts_[column]] = row;
    }
    return result;
  }

 private:
  std::vector<T> items_;
  std::vector<Index> starts_ = {0};
};

}  // namespace sluice::graph::detail
