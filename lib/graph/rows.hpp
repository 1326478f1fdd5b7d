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

template <class T>
T take_top(MinHeap<T>& heap) {
  T top = heap.top();
  heap.pop();
  return top;
}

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
  template <class ColumnOf = std::identity>
  [[nodiscard]] Rows<Index> transposed(std::size_t columns, ColumnOf column_of = {}) const {
    return Rows<Index>::scattered(columns, items_.size(), [&](auto put) {
      for (Index row = size(); row-- > 0;) {
        for (const T& item : (*this)[row]) put(std::invoke(column_of, item), row);
      }
    });
  }

  // `walk` is called twice, and calls its argument with a row and an item for each of `items`, last first.
  template <class Walk>
  static Rows scattered(std::size_t rows, std::size_t items, Walk walk) {
    Rows result;
    std::vector<Index>& starts = result.starts_;
    starts.assign(rows + 1, 0);
    result.items_.resize(items);
    walk([&](Index row, const T&) { ++starts[row]; });
    std::partial_sum(starts.begin(), starts.end(), starts.begin());
    walk([&](Index row, const T& item) { result.items_[--starts[row]] = item; });
    return result;
  }

 private:
  std::vector<T> items_;
  std::vector<Index> starts_ = {0};
};

// For each of `labels` values, the indices at which `label` has it, in order.
inline Rows<Index> rows_by_label(std::span<const Index> label, std::size_t labels) {
  return Rows<Index>::scattered(labels, label.size(), [&](auto put) {
    for (auto index = static_cast<Index>(label.size()); index-- > 0;) put(label[index], index);
  });
}

}  // namespace sluice::graph::detail
