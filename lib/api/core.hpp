#pragma once

#include <oneapi/tbb/concurrent_vector.h>

#include <atomic>
#include <list>
#include <memory>
#include <mutex>

#include "api/hauling.hpp"
#include "api/progress_thread.hpp"
#include "api/sums.hpp"
#include "place/device.hpp"
#include "place/host.hpp"

namespace sluice::detail {

// What a Context owns: the places, and what they share. Shutting down frees the devices' memory and back
// ends, and the rest lasts for as long as its Lifetime says.
class Core final : public Commons {
 public:
  explicit Core(ContextOptions options);

  Place add_device(std::unique_ptr<Backend> backend, const DeviceOptions& options);
  [[nodiscard]] std::size_t device_count() const noexcept { return device_count_.load(); }
  [[nodiscard]] Device& device(std::size_t index) noexcept { return *devices_[index]; }
  [[nodiscard]] Host& host() noexcept { return host_; }
  [[nodiscard]] Sums& sums() noexcept { return sums_; }
  [[nodiscard]] Reducer& reducer() noexcept override { return sums_; }
  [[nodiscard]] Hauler& hauler() noexcept override { return hauling_; }
  // Null if there is no such place.
  [[nodiscard]] Site* site(Place place) noexcept {
    if (place.is_host()) return &host_;
    return place.index() < device_count() ? &device(place.index()) : nullptr;
  }
  template <class Visit>
  void for_each_device(Visit visit) {
    for (std::size_t index = 0, count = device_count(); index < count; ++index) visit(device(index));
  }

  bool poll(Patience* patience = nullptr);
  // False if the deadline came first. Whoever makes `ready` true must notify signal().
  bool block_until(Callback<bool()> ready, Deadline deadline);
  [[nodiscard]] bool is_idle();
  void shut_down();

 private:
  using Allocator = LifelineAllocator<std::unique_ptr<Device>>;

  std::list<ProgressThread> start_thread(Device& device) const;
  [[nodiscard]] bool needs_polling();

  Sums sums_{*this};
  Hauling hauling_{*this};
  Host host_{*this};
  tbb::concurrent_vector<std::unique_ptr<Device>, Allocator> devices_{Allocator(&lifeline())};
  std::atomic<std::size_t> device_count_ = 0;  // Those that are ready for use.

  std::mutex adding_mutex_;  // Guards what follows.
  std::list<ProgressThread> threads_;
};

}  // namespace sluice::detail
