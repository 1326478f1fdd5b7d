/// @file
/// The interface between sluice and one device. Implement it to support other hardware.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>

#include "sluice/callback.hpp"
#include "sluice/error.hpp"

namespace sluice {

/// A back end's in-order queue of work. A `cudaStream_t` or a `cl_command_queue` converts to it.
struct Stream {
  /// The back end's default stream, if it has one.
  Stream() noexcept = default;
  /// Wraps the back end's own handle.
  Stream(void* native) noexcept : handle(native) {}
  /// Whether both are one stream.
  bool operator==(const Stream&) const noexcept = default;

  void* handle = nullptr;  ///< The back end's own handle.
};

/// A point in a device's work. Each value other than `none` means what its back end likes.
enum class Event : std::uintptr_t {  // NOLINT(performance-enum-size)
  none = 0,                          ///< The work has already ended.
};

/// Which way a copy goes. Copies on one route end in order; routes are independent.
enum class Route : std::uint8_t {
  upload,    ///< From the host.
  download,  ///< To the host.
  peer,      ///< From another device.
};

/// One copy of `rows` runs of `row_bytes` each. A contiguous copy has one row.
struct Transfer {
  void* to = nullptr;                ///< The first byte written.
  const void* from = nullptr;        ///< The first byte read.
  std::size_t row_bytes = 0;         ///< Never 0.
  std::size_t rows = 1;              ///< Never 0.
  std::size_t to_pitch_bytes = 0;    ///< Between the rows written.
  std::size_t from_pitch_bytes = 0;  ///< Between the rows read.
};

/// What does not change about a device.
struct BackendInfo {
  std::string name = {};            ///< For messages.
  std::size_t compute_streams = 1;  ///< How many streams Backend::compute_stream() has; at least 1.
  bool holds_bytes = true;          ///< False for a model that only counts, whose links cannot be tested.
  /// Copies up to this size cost less than their calls. sluice holds them back for a moment while the device
  /// is full and busy, so that those of different tasks share a call and an event.
  std::size_t small_copy_bytes = 0;
  /// Whether the failure of an upload or a kernel also fails the query of every later event. sluice then need
  /// not ask about work that lies before something that has ended.
  bool failures_are_sticky = false;
};

/// The memory of a device's pool.
struct Pool {
  void* memory = nullptr;      ///< Its start, aligned to 256 bytes. Backend::deallocate() frees it.
  std::size_t most_bytes = 0;  ///< How far it can grow in place, or 0 if its size is fixed.
  std::size_t step_bytes = 1;  ///< It can be shrunk in place to any multiple of this.
};

/// One device. Every function may be called from several threads at once. None should throw. If one does,
/// sluice takes it that the call did nothing, and retries it, works around it or fails the request.
///
/// copy(), upload_urgently(), reaches(), record(), wait(), query(), recycle() and now() are called with the
/// device's token held, so they should not wait for the device. An error with Code::device_lost is final, and
/// promises that the device will touch no memory again. sluice starts no work itself: whatever lies before an
/// event must run with no further call, so a runtime that buffers commands is flushed when it gives one.
class SLUICE_API Backend {
 public:
  Backend() = default;
  Backend(const Backend&) = delete;
  Backend& operator=(const Backend&) = delete;
  SLUICE_ABI virtual ~Backend();

  /// Asked only while a device is being added.
  [[nodiscard]] virtual BackendInfo info() const = 0;

  /// An estimate of what allocate() could give now.
  virtual std::size_t available_bytes() = 0;
  /// Device memory, aligned to 256 bytes. `size_bytes` is never 0.
  virtual Result<void*> allocate(std::size_t size_bytes) = 0;
  /// Frees what allocate() or allocate_pool() gave, at its latest size. No work of sluice's still uses it.
  virtual void deallocate(void* memory, std::size_t size_bytes) = 0;

  /// Whether copy() can use this host memory without blocking. If not, sluice stages it. By default, true.
  /// The range may span several pins that touch.
  SLUICE_ABI virtual bool reaches(const void* host, std::size_t size_bytes);
  /// Makes reaches() true for this range. By default, does nothing.
  SLUICE_ABI virtual Status pin(const void* host, std::size_t size_bytes);
  /// Undoes a pin() that succeeded.
  SLUICE_ABI virtual void unpin(const void* host);
  /// Host memory that the device reaches, and that lies near it. By default, ordinary memory.
  SLUICE_ABI virtual Result<void*> allocate_staging(std::size_t size_bytes);
  /// Frees what allocate_staging() gave.
  SLUICE_ABI virtual void deallocate_staging(void* host, std::size_t size_bytes);

  /// Queues copies that do not overlap each other, and returns the event of their end. On failure, nothing of
  /// them is still running. `source` is the other device for Route::peer, and otherwise null.
  virtual Result<Event> copy(Route route, std::span<const Transfer> transfers, Backend* source) = 0;
  /// Prepares to copy from `source`, and returns the link's cost: lower is faster. By default, there is no
  /// link.
  SLUICE_ABI virtual Result<unsigned> connect(Backend& source);

  /// One of the streams that Context::submit() runs bodies on.
  virtual Stream compute_stream(std::size_t index) = 0;
  /// The end of the work now queued on `stream`. Fails if the device is lost. It may also refuse the stream:
  /// with Code::invalid_argument once the work there has ended, or with Code::busy if it cannot be waited
  /// for.
  virtual Result<Event> record(Stream stream) = 0;
  /// The end of all the work now queued on the device: at least on its own streams, and on those that it
  /// remembers. May block. Fails only if the device is lost.
  virtual Result<Event> record_all() = 0;
  /// Holds back later work on `stream` until `event`, which came from this device.
  virtual void wait(Stream stream, Event event) = 0;
  /// Whether `event` has passed. A download or a peer copy may end with Code::transfer_failed.
  virtual Result<bool> query(Event event) = 0;
  /// sluice has finished with `event`. By default, does nothing.
  SLUICE_ABI virtual void recycle(Event event);

  /// Polling found nothing: waits for about `patience`, or until work ends. By default, yields or sleeps.
  SLUICE_ABI virtual void idle(std::chrono::microseconds patience);
  /// The clock for counters and timelines. By default, `std::chrono::steady_clock`.
  SLUICE_ABI virtual std::chrono::nanoseconds now();
  /// Calls `body` with this device as the thread's current one, and passes on what it throws. `task` is its
  /// name, for a profiler.
  SLUICE_ABI virtual void run_on_device(const std::string& task, Callback<void()> body);
  /// Called once by the thread that will poll this device, which may bind it. By default, does nothing.
  SLUICE_ABI virtual void adopt_thread();
  /// Calls `calls`, which makes several calls to this back end, so that the thread need only be prepared for
  /// them once. The caller's code runs in it only through run_on_device().
  SLUICE_ABI virtual void group_calls(Callback<void()> calls);
  /// Whether work that is queued on `stream` now would only be recorded, and not run. By default, false.
  SLUICE_ABI virtual bool is_capturing(Stream stream);
  /// As copy() for Route::upload, but it may pass the uploads that copy() has queued. Those that this queues
  /// end in order. By default, calls copy().
  SLUICE_ABI virtual Result<Event> upload_urgently(std::span<const Transfer> transfers);

  /// As allocate(), for memory that may be resized. By default, calls allocate(), and the size is fixed.
  SLUICE_ABI virtual Result<Pool> allocate_pool(std::size_t size_bytes);
  /// Maps or unmaps the tail of a pool, while work may use the rest. Neither size is 0. On failure the pool
  /// is as it was. Devices that are connected to this one can read the new part too.
  SLUICE_ABI virtual Status resize_pool(void* memory, std::size_t old_bytes, std::size_t new_bytes);
  /// Asks that these whole pages of host memory, once touched, lie near the device. By default, does nothing.
  SLUICE_ABI virtual void place_near(void* host, std::size_t size_bytes);

  /// Whether it has copy_within(). By default, false, and parts are then put together on the host. Asked only
  /// while the device is being added.
  SLUICE_ABI virtual bool can_copy_within();
  /// Queues copies from the device's memory to its memory on a compute stream. It is called in
  /// run_on_device().
  SLUICE_ABI virtual Status copy_within(Stream stream, std::span<const Transfer> transfers);

  /// The holder of a grant is about to queue work on `stream`. A runtime that cannot wait for a whole device
  /// keeps the stream for record_all(), and returns true. By default, false.
  SLUICE_ABI virtual bool remember_stream(Stream stream);
  /// Undoes one remember_stream() that returned true, as its grant ends.
  SLUICE_ABI virtual void forget_stream(Stream stream);
};

}  // namespace sluice
