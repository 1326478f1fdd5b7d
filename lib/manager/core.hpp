#pragma once

#include <oneapi/tbb/concurrent_vector.h>

#include <atomic>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "coherence/registry.hpp"
#include "manager/device.hpp"
#include "manager/host_manager.hpp"
#include "memory/host_memory.hpp"
#include "support/signal.hpp"

namespace sluice::detail {

// What a Context owns. Shutting down frees the devices, but the core itself lasts until its last datum and
// grant have gone, which is what makes those handles safe to keep.
class Core {
 public:
  class Reference {
   public:
    explicit Reference(Core& core) noexcept : core_(core) { core_.retain(); }
    Reference(const Reference&) = delete;
    Reference& operator=(const Reference&) = delete;
    ~Reference() { core_.release(); }
    Core& operator*() const noexcept { return core_; }
    Core* operator->() const noexcept { return &core_; }

   private:
    Core& core_;
  };

  explicit Core(ContextOptions options) : options_(std::move(options)), host_memory_(options_) {}

  void retain() noexcept { ++references_; }
  void release() noexcept {
    if (--references_ == 0) destroy();
  }

  [[nodiscard]] const ContextOptions& options() const noexcept { return options_; }
  [[nodiscard]] HostMemory& host_memory() noexcept { return host_memory_; }
  [[nodiscard]] Journal* journal() const noexcept { return journal_.get(); }
  [[nodiscard]] Registry& registry() noexcept { return registry_; }
  // Wakes the threads that are in a blocking call.
  [[nodiscard]] Signal& signal() noexcept { return signal_; }
  [[nodiscard]] bool is_closing() const noexcept { return closing_.load(); }

  Place add_device(std::unique_ptr<Backend> backend, const DeviceOptions& options);
  [[nodiscard]] std::size_t device_count() const noexcept { return device_count_.load(); }
  [[nodiscard]] Device& device(std::size_t index) noexcept { return *devices_[index]; }
  [[nodiscard]] HostManager& host() noexcept { return host_; }
  // Null if there is no such place.
  [[nodiscard]] Manager* manager(Place place) noexcept {
    if (place.is_host()) return &host_;
    return place.index() < device_count() ? &device(place.index()) : nullptr;
  }
  template <class Visit>
  void for_each_device(Visit visit) {
    for (std::size_t index = 0, count = device_count(); index < count; ++index) visit(device(index));
  }

  // These need an open Scope, and are safe with a token held.
  void publish(Datum& datum, Notices& notices) {
    if (!notices.empty()) [[unlikely]] {
      act_on(datum, notices);
    }
  }
  Status provide_mirror(Datum& datum);
  // Runs `chore` on this thread once it holds no token.
  void defer_chore(Callback<void()> chore);
  void announce_work();

  void note_unheard(const Status& failure);
  Status take_unheard();
  [[nodiscard]] std::vector<std::string> lost_data();

  // Progress and blocking, in core_progress.cpp.
  bool poll(Patience* patience = nullptr);
  // False if the deadline came first. Whoever makes `ready` true must notify signal().
  bool block_until(Callback<bool()> ready, Deadline deadline);
  [[nodiscard]] bool is_idle();
  void shut_down();

 private:
  ~Core() = default;
  SLUICE_RARE void destroy() noexcept { delete this; }

  void act_on(Datum& datum, Notices& notices);
  void free_mirror(void* mirror, std::size_t size_bytes);
  [[nodiscard]] bool needs_polling();

  const ContextOptions options_;
  const std::unique_ptr<Journal> journal_ = options_.journal_entries > 0
                                                ? std::make_unique<Journal>(options_.journal_entries)
                                                : nullptr;
  HostMemory host_memory_;
  Registry registry_;
  Signal signal_;
  HostManager host_{*this};
  tbb::concurrent_vector<std::unique_ptr<Device>, std::allocator<std::unique_ptr<Device>>> devices_;
  std::atomic<std::size_t> device_count_ = 0;  // Those that are ready for use.
  std::atomic<bool> closing_ = false;
  std::atomic<unsigned> running_hooks_ = 0;
  std::mutex adding_mutex_;

  std::mutex notes_mutex_;  // Guards the next two.
  Status unheard_;
  std::vector<std::string> lost_data_;

  std::atomic<std::size_t> references_ = 1;
};

}  // namespace sluice::detail
