// A device's one allocation, and the changing of it.
//
//   ready     tasks are admitted
//   draining  a change is wanted: no task is admitted, and dirty copies are written back
//   swapping  the arena is empty, and the driver is being called with no token held
//   absent    the memory was released or never taken, and the next task takes it
#pragma once

#include <algorithm>
#include <cstddef>
#include <vector>

#include "manager/request.hpp"

namespace sluice::detail {

class Device;

class Pool {
 public:
  explicit Pool(Device& device) noexcept : device_(device) {}

  // Takes the first pool, unless that is left to the first task, before the device is shared. Throws Error.
  void open(const DeviceOptions& options);
  void close();

  [[nodiscard]] std::byte* base() const noexcept { return base_; }
  [[nodiscard]] std::size_t capacity_bytes() const noexcept { return capacity_bytes_; }
  [[nodiscard]] std::size_t size_bytes() const noexcept { return std::min(capacity_bytes_, limit_bytes_); }
  // Whether a task that exceeds the capacity now always will.
  [[nodiscard]] bool is_settled() const noexcept { return !is_changing() && !sizes_from_free_; }
  [[nodiscard]] bool is_ready() const noexcept { return base_ && changes_.empty(); }
  [[nodiscard]] bool is_changing() const noexcept { return swapping_ || !changes_.empty(); }
  [[nodiscard]] bool is_swapping() const noexcept { return swapping_; }

  void enqueue(Request& change);
  void remove(Request& change);
  // Moves a change along. Returns whether it did anything.
  bool advance();
  void end_swap();

 private:
  // Handed to the thread that calls the driver, and back again by mail.
  struct Swap {
    enum class IfRefused : std::uint8_t { give_up, fall_back, shrink, look_again };

    std::byte* base = nullptr;
    std::size_t old_bytes = 0;
    std::size_t wanted_bytes = 0;
    IfRefused if_refused = IfRefused::give_up;
    std::size_t got_bytes = 0;
    std::size_t share_bytes = 0;  // Of what was free at the last look.
    Status outcome = {};
  };

  [[nodiscard]] std::size_t size_after(const Request& change) const noexcept;
  void apply(const Request& change) noexcept;
  bool drain(Request& change);
  [[nodiscard]] Swap first_swap() const noexcept;
  void begin_swap(Swap swap);
  void refuse_waiters(const Status& failure);

  // These call the driver, with no token held.
  void perform(Swap& swap) const;
  [[nodiscard]] std::size_t share_of(std::size_t free_bytes) const noexcept;
  [[nodiscard]] Error refusal(Code code, std::size_t needed_bytes, std::string_view advice,
                              std::string_view cause) const;

  Device& device_;
  std::byte* base_ = nullptr;
  DeviceOptions options_;
  std::size_t capacity_bytes_ = 0;
  std::size_t limit_bytes_ = SIZE_MAX;
  bool sizes_from_free_ = false;  // No pool has been taken yet, so the capacity is only a forecast.
  std::vector<Request*> changes_;
  bool swapping_ = false;
  Swap swap_;
};

}  // namespace sluice::detail
