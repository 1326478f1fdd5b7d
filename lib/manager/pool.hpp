// A device's one allocation, and the changing of it.
//
//   ready     tasks are admitted
//   draining  a change is wanted: no task is admitted, and dirty copies are written back
//   swapping  the arena is empty, and the driver is being called with no token held
//   absent    the memory was released, and the next task takes it again
#pragma once

#include <cstddef>
#include <vector>

#include "manager/request.hpp"

namespace sluice::detail {

class Device;

class Pool {
 public:
  explicit Pool(Device& device) noexcept : device_(device) {}

  // Takes the first pool, before the device is shared. Throws Error.
  void open(std::optional<std::size_t> capacity_bytes);
  void close();

  [[nodiscard]] std::byte* base() const noexcept { return base_; }
  [[nodiscard]] std::size_t capacity_bytes() const noexcept { return capacity_bytes_; }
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
    std::byte* base = nullptr;
    std::size_t old_bytes = 0;
    std::size_t wanted_bytes = 0;
    std::size_t got_bytes = 0;
    bool fall_back = false;
    Status outcome = {};
  };

  bool drain(Request& change);
  void begin_swap(std::size_t wanted_bytes, bool fall_back);
  void perform(Swap& swap) const;
  void refuse_waiters(const Status& failure);

  Device& device_;
  std::byte* base_ = nullptr;
  std::size_t capacity_bytes_ = 0;
  std::vector<Request*> changes_;
  bool swapping_ = false;
  Swap swap_;
};

}  // namespace sluice::detail
