#pragma once

#include <optional>
#include <vector>

namespace sluice::graph::detail {

// Who has used one datum, as far as a later task must know: the latest writer, and the readers since.
template <class Task>
class Dependencies {
 public:
  [[nodiscard]] const std::optional<Task>& writer() const noexcept { return writer_; }
  [[nodiscard]] const std::vector<Task>& readers() const noexcept { return readers_; }

  // Calls `follow` with each task that a new access must come after.
  template <class Follow>
  void for_each_predecessor(bool writes, Follow follow) const {
    if (writer_) follow(*writer_);
    if (!writes) return;
    for (const Task& reader : readers_) follow(reader);
  }

  void add(const Task& task, bool writes) {
    if (writes) {
      writer_ = task;
      readers_.clear();
    } else if (readers_.empty() || readers_.back() != task) {
      readers_.push_back(task);
    }
  }

  // Sees to it that the next add() allocates nothing. Room is first sought among readers that have gone, so a
  // datum that is read for ever takes no more memory than its pending readers do.
  template <class IsGone>
  void reserve(IsGone is_gone) {
    if (readers_.size() < readers_.capacity()) return;
    std::erase_if(readers_, is_gone);
    readers_.reserve(2 * readers_.size() + 2);
  }

  void clear() noexcept {
    writer_.reset();
    readers_.clear();
  }

 private:
  std::optional<Task> writer_;
  std::vector<Task> readers_;
};

}  // namespace sluice::graph::detail
