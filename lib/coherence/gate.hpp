#pragma once

#include <cstdint>
#include <utility>

#include "sluice/data.hpp"

namespace sluice::detail {

// A flush's place in the order of writers.
struct FlushTurn {
  bool behind_writer = false;
  std::uint16_t epoch = 0;
};

// Who may access a datum: one writer, or any number of readers. A flush is no access. It comes after the
// writer that is in when it begins, is *due* from then on, and holds back the grant of any later writer.
class Gate {
 public:
  [[nodiscard]] bool has_writer() const noexcept { return has_writer_; }
  [[nodiscard]] bool has_readers() const noexcept { return readers_ > 0; }
  [[nodiscard]] bool is_accessed() const noexcept { return has_writer() || has_readers(); }
  [[nodiscard]] bool has_due_flushes() const noexcept { return due_flushes_ > 0; }
  [[nodiscard]] bool has_flushes_behind_writer() const noexcept { return flushes_behind_writer_ > 0; }
  [[nodiscard]] bool is_idle() const noexcept { return !is_accessed() && !has_due_flushes(); }

  [[nodiscard]] bool admits(Mode mode) const noexcept { return writes(mode) ? !is_accessed() : !has_writer_; }
  void enter(Mode mode) noexcept {
    if (writes(mode)) {
      has_writer_ = true;
    } else {
      ++readers_;
    }
  }
  void leave(Mode mode) noexcept {
    if (!writes(mode)) {
      --readers_;
      return;
    }
    has_writer_ = false;
    if (flushes_behind_writer_ > 0) [[unlikely]] {
      due_flushes_ += std::exchange(flushes_behind_writer_, 0);
      ++epoch_;
    }
  }

  FlushTurn begin_flush() noexcept {
    ++(has_writer_ ? flushes_behind_writer_ : due_flushes_);
    return {has_writer_, epoch_};
  }
  [[nodiscard]] bool is_due(FlushTurn turn) const noexcept {
    return !turn.behind_writer || turn.epoch != epoch_;
  }
  void end_flush(FlushTurn turn) noexcept { --(is_due(turn) ? due_flushes_ : flushes_behind_writer_); }

 private:
  std::uint32_t readers_ = 0;
  std::uint32_t due_flushes_ = 0;
  std::uint32_t flushes_behind_writer_ = 0;
  std::uint16_t epoch_ = 0;  // Moves when a writer lets flushes through.
  bool has_writer_ = false;
};

}  // namespace sluice::detail
