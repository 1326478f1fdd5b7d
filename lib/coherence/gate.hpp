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

// Who may access a datum: one writer, any number of readers, or any number of *co-writers* that all commute
// or all add. Those count as one writer until the last has left. A flush is no access. It comes after the
// writer that is in when it begins, is *due* from then on, and holds back the grant of any later writer.
class Gate {
 public:
  [[nodiscard]] bool has_writer() const noexcept { return writer_ != Writer::none; }
  [[nodiscard]] bool has_readers() const noexcept { return sharers_ > 0 && writer_ <= Writer::one; }
  [[nodiscard]] std::uint32_t co_writers() const noexcept { return writer_ > Writer::one ? sharers_ : 0; }
  [[nodiscard]] bool is_accessed() const noexcept { return has_writer() || sharers_ > 0; }
  [[nodiscard]] bool has_due_flushes() const noexcept { return due_flushes_ > 0; }
  [[nodiscard]] bool has_flushes_behind_writer() const noexcept { return flushes_behind_writer_ > 0; }
  [[nodiscard]] bool is_idle() const noexcept { return !is_accessed() && !has_due_flushes(); }

  // These three take a co-writer for a writer.
  [[nodiscard]] bool admits(Mode mode) const noexcept {
    return writes(mode) ? !is_accessed() : !has_writer();
  }
  void enter(Mode mode) noexcept {
    if (writes(mode)) {
      writer_ = Writer::one;
    } else {
      ++sharers_;
    }
  }
  void leave(Mode mode) noexcept {
    if (!writes(mode)) {
      --sharers_;
      return;
    }
    writer_ = Writer::none;
    if (flushes_behind_writer_ > 0) [[unlikely]] {
      due_flushes_ += std::exchange(flushes_behind_writer_, 0);
      ++epoch_;
    }
  }

  [[nodiscard]] bool has_co_writers_like(Mode mode) const noexcept {
    return is_unordered(mode) && writer_ == co_writer_of(mode);
  }
  // After enter().
  void join_co_writers(Mode mode) noexcept {
    writer_ = co_writer_of(mode);
    ++sharers_;
  }
  // True for the last, which then leaves as a writer.
  bool leave_co_writers() noexcept {
    if (--sharers_ == 0) writer_ = Writer::one;
    return sharers_ == 0;
  }

  FlushTurn begin_flush() noexcept {
    ++(has_writer() ? flushes_behind_writer_ : due_flushes_);
    return {has_writer(), epoch_};
  }
  // It is due at once, even between two commuting updates.
  void begin_push_out() noexcept { ++due_flushes_; }
  [[nodiscard]] bool is_due(FlushTurn turn) const noexcept {
    return !turn.behind_writer || turn.epoch != epoch_;
  }
  void end_flush(FlushTurn turn) noexcept { --(is_due(turn) ? due_flushes_ : flushes_behind_writer_); }

 private:
  enum class Writer : std::uint8_t { none, one, commuters, adders };

  static Writer co_writer_of(Mode mode) noexcept {
    return mode == Mode::add ? Writer::adders : Writer::commuters;
  }

  std::uint32_t sharers_ = 0;  // Readers, or co-writers.
  std::uint32_t due_flushes_ = 0;
  std::uint32_t flushes_behind_writer_ = 0;
  std::uint16_t epoch_ = 0;  // Moves when a writer lets flushes through.
  Writer writer_ = Writer::none;
};

}  // namespace sluice::detail
