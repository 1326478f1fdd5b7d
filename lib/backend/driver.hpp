#pragma once

#include <chrono>
#include <optional>
#include <span>

#include "sluice/backend.hpp"

namespace sluice::detail {

// How the core calls a back end. Nothing here throws: an exception becomes the failure that the call could
// have returned, or else the answer that is always safe.
class Driver {
 public:
  // The host has none.
  Driver() noexcept = default;
  Driver(Backend& backend) noexcept : backend_(&backend) {}

  explicit operator bool() const noexcept { return backend_ != nullptr; }
  [[nodiscard]] Backend& backend() const noexcept { return *backend_; }

  [[nodiscard]] std::size_t available_bytes() const noexcept {
    return answer_or(std::size_t{0}, [&] { return backend_->available_bytes(); });
  }
  Result<void*> allocate(std::size_t size_bytes) const noexcept {
    return result_or(Code::out_of_device_memory, [&] { return backend_->allocate(size_bytes); });
  }
  void deallocate(void* memory, std::size_t size_bytes) const noexcept {
    attempt([&] { backend_->deallocate(memory, size_bytes); });
  }

  Result<Pool> allocate_pool(std::size_t size_bytes) const noexcept {
    return result_or(Code::out_of_device_memory, [&] { return backend_->allocate_pool(size_bytes); });
  }
  Status resize_pool(void* memory, std::size_t old_bytes, std::size_t new_bytes) const noexcept {
    return result_or(Code::out_of_device_memory,
                     [&] { return backend_->resize_pool(memory, old_bytes, new_bytes); });
  }
  void place_near(void* host, std::size_t size_bytes) const noexcept {
    attempt([&] { backend_->place_near(host, size_bytes); });
  }
  bool reaches(const void* host, std::size_t size_bytes) const noexcept {
    return answer_or(false, [&] { return backend_->reaches(host, size_bytes); });
  }
  Status pin(const void* host, std::size_t size_bytes) const noexcept {
    return result_or(Code::out_of_host_memory, [&] { return backend_->pin(host, size_bytes); });
  }
  void unpin(const void* host) const noexcept {
    attempt([&] { backend_->unpin(host); });
  }
  Result<void*> allocate_staging(std::size_t size_bytes) const noexcept {
    return result_or(Code::out_of_host_memory, [&] { return backend_->allocate_staging(size_bytes); });
  }
  void deallocate_staging(void* host, std::size_t size_bytes) const noexcept {
    attempt([&] { backend_->deallocate_staging(host, size_bytes); });
  }

  Status copy_within(Stream stream, std::span<const Transfer> transfers) const noexcept {
    return result_or(Code::transfer_failed, [&] { return backend_->copy_within(stream, transfers); });
  }
  Result<Event> copy(Route route, std::span<const Transfer> transfers, Backend* source) const noexcept {
    return result_or(Code::transfer_failed, [&] { return backend_->copy(route, transfers, source); });
  }
  Result<Event> upload_urgently(std::span<const Transfer> transfers) const noexcept {
    return result_or(Code::transfer_failed, [&] { return backend_->upload_urgently(transfers); });
  }
  Result<Stream> compute_stream(std::size_t index) const noexcept {
    return result_or(Code::task_failed, [&] { return Result(backend_->compute_stream(index)); });
  }
  // Code::task_failed says that the stream may still have work.
  Result<Event> record(Stream stream) const noexcept {
    return result_or(Code::task_failed, [&] { return backend_->record(stream); });
  }
  // The device is lost if it keeps throwing, since nothing is then known of its work.
  Result<Event> record_all() const noexcept;
  Result<bool> query(Event event) const noexcept {
    try {
      return backend_->query(event);
    } catch (...) {
      return query_again(event);
    }
  }
  // If the stream cannot be made to wait, this thread does. It fails only if the device is then lost.
  Status wait(Stream stream, Event event) const noexcept {
    return attempt([&] { backend_->wait(stream, event); }) ? Status{} : wait_on_host(event);
  }
  // Waits on this thread for the stream's work. It fails only if the device is lost, as for record_all().
  Status finish(Stream stream) const noexcept;
  // Null if it threw.
  [[nodiscard]] std::optional<bool> remember_stream(Stream stream) const noexcept {
    return answer_or(std::optional<bool>(), [&] { return backend_->remember_stream(stream); });
  }
  void forget_stream(Stream stream) const noexcept {
    attempt([&] { backend_->forget_stream(stream); });
  }
  void recycle(Event event) const noexcept {
    attempt([&] { backend_->recycle(event); });
  }

  void idle(std::chrono::microseconds patience) const noexcept {
    attempt([&] { backend_->idle(patience); });
  }
  // Null if it cannot tell.
  [[nodiscard]] std::optional<std::chrono::nanoseconds> now() const noexcept {
    return answer_or(std::optional<std::chrono::nanoseconds>(), [&] { return backend_->now(); });
  }
  void adopt_thread() const noexcept {
    attempt([&] { backend_->adopt_thread(); });
  }
  // `calls` runs once whatever happens, and must not throw.
  template <class Calls>
  void group_calls(Calls calls) const noexcept {
    bool have_run = false;
    const auto once = [&] {
      have_run = true;
      calls();
    };
    if (!attempt([&] { backend_->group_calls(once); }) && !have_run) run_ungrouped(once);
  }
  [[nodiscard]] bool is_capturing(Stream stream) const noexcept {
    return answer_or(false, [&] { return backend_->is_capturing(stream); });
  }

 private:
  template <class T, class Call>
  static T answer_or(T safe, Call call) noexcept {
    try {
      return call();
    } catch (...) {
      return safe;
    }
  }
  // Returns whether it ended normally.
  template <class Call>
  static bool attempt(Call call) noexcept {
    return answer_or(false, [&] {
      call();
      return true;
    });
  }
  template <class Call>
  static auto result_or(Code code, Call call) noexcept -> decltype(call()) {
    try {
      return call();
    } catch (...) {
      return thrown(code);
    }
  }

  // For the exception that is being handled.
  static Status thrown(Code code) noexcept;
  static void run_ungrouped(Callback<void()> calls) noexcept;
  template <class Record>
  static Result<Event> insist_on(Record record) noexcept;
  Result<bool> query_again(Event event) const noexcept;
  Status wait_on_host(Event event) const noexcept;

  Backend* backend_ = nullptr;
};

}  // namespace sluice::detail
