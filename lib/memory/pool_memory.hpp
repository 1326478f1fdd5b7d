#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "backend/driver.hpp"
#include "sluice/backend.hpp"
#include "sluice/data.hpp"
#include "sluice/options.hpp"

namespace sluice::detail {

// A device's one allocation, and how large it is to be. The *capacity* is the caller's choice, and a *limit*
// can hold the pool below it for a while.
class PoolMemory {
 public:
  // A change of the memory. It is handed to the thread that calls the driver, and back again.
  struct Swap {
    enum class IfRefused : std::uint8_t { give_up, fall_back, shrink, look_again };
    std::byte* base = nullptr;  // Of the old pool.
    std::size_t old_bytes = 0;
    std::size_t wanted_bytes = 0;
    IfRefused if_refused = IfRefused::give_up;
    bool is_in_place = false;
    std::size_t got_bytes = 0;
    Pool got = {};
    std::size_t share_bytes = 0;  // Of what was free at the last look.
    Status outcome = {};
  };

  // Takes the first pool, unless the options leave that to the first task. Throws Error.
  PoolMemory(Driver backend, const std::string& device_name, const DeviceOptions& options);
  PoolMemory(const PoolMemory&) = delete;
  PoolMemory& operator=(const PoolMemory&) = delete;
  ~PoolMemory() { free(); }
  void free();

  [[nodiscard]] std::byte* base() const noexcept { return base_; }
  [[nodiscard]] std::size_t allocated_bytes() const noexcept { return allocated_bytes_; }
  [[nodiscard]] std::size_t capacity_bytes() const noexcept { return capacity_bytes_; }
  [[nodiscard]] std::size_t limit_bytes() const noexcept { return limit_bytes_; }
  [[nodiscard]] std::size_t size_bytes() const noexcept { return std::min(capacity_bytes_, limit_bytes_); }
  // No pool has been taken yet, and its size will come from what is free then.
  [[nodiscard]] bool capacity_is_forecast() const noexcept { return capacity_is_forecast_; }

  // These take no memory, and free none.
  void set_capacity(std::size_t capacity_bytes) noexcept;
  void set_limit(std::size_t limit_bytes) noexcept { limit_bytes_ = limit_bytes; }

  // The swap that takes a pool where there is none.
  [[nodiscard]] Swap begin_taking() const noexcept;
  // How much of the pool stays as it is through a change to this size. With 0, the pool is replaced.
  [[nodiscard]] std::size_t kept_bytes(std::size_t wanted_bytes) const noexcept;
  // From here until end_swap(), there is no more than that.
  [[nodiscard]] Swap begin_swap(std::size_t wanted_bytes, Swap::IfRefused if_refused) noexcept;
  // Calls the driver, with no token held.
  void perform(Swap& swap) const;
  void end_swap(const Swap& swap) noexcept;

 private:
  [[nodiscard]] std::size_t share_of(std::size_t free_bytes) const noexcept;
  void replace(Swap& swap) const;
  void resize_in_place(Swap& swap) const;
  Result<Pool> allocate(std::size_t size_bytes) const noexcept;
  void deallocate(void* memory, std::size_t size_bytes) const noexcept;
  Status refusal(Code code, std::size_t needed_bytes, std::string_view advice, std::string_view cause) const;

  const Driver backend_;
  const std::string& device_name_;
  const DeviceOptions options_;
  std::byte* base_ = nullptr;
  std::size_t allocated_bytes_ = 0;
  std::size_t most_bytes_ = 0;  // These two are the Pool's.
  std::size_t step_bytes_ = 1;
  std::size_t capacity_bytes_;
  std::size_t limit_bytes_ = SIZE_MAX;
  bool capacity_is_forecast_;
};

constexpr std::size_t aligned_down(std::size_t size_bytes) noexcept {
  return size_bytes / alignment_bytes * alignment_bytes;
}

}  // namespace sluice::detail
