/// @file
/// What a task gets: the addresses of its data, and the means to give them back.
#pragma once

#include <cstddef>
#include <string_view>
#include <utility>

#include "sluice/backend.hpp"
#include "sluice/callback.hpp"
#include "sluice/error.hpp"

namespace sluice {

namespace detail {
struct Request;
struct Internals;
}  // namespace detail

/// Hears how a request ended.
using Done = Callback<void(Status)>;

/// Access to a task's data in one place. It may move between threads, and is used by one at a time.
///
/// It ends by release(), release_now() or fail(), and is then empty. Dropping a device grant fails it.
/// Dropping a host grant releases it, unless an exception is unwinding. A grant that is empty, or that has
/// outlived its context, does nothing, and its `done` is called at once with Code::cancelled.
class Grant {
 public:
  /// An empty grant.
  Grant() noexcept = default;
  /// Leaves `other` empty.
  Grant(Grant&& other) noexcept : request_(std::exchange(other.request_, nullptr)) {}
  /// Drops the old grant.
  Grant& operator=(Grant other) noexcept {
    std::swap(request_, other.request_);
    return *this;
  }
  ~Grant() {
    if (request_) drop();
  }

  /// Whether it has not yet ended.
  explicit operator bool() const noexcept { return request_ != nullptr; }

  /// The address of a flow, by its index in the request. Null for a bad index, and for no bytes on a device.
  template <class T = void>
  [[nodiscard]] T* data(std::size_t flow) const noexcept {
    return static_cast<T*>(address(flow));
  }
  /// The memory that RequestOptions::workspace_bytes asked for, or null. It is aligned to 256 bytes, and its
  /// contents are unspecified. It is ready when the data are.
  template <class T = void>
  [[nodiscard]] T* workspace() const noexcept {
    return static_cast<T*>(workspace_address());
  }
  /// The bytes from one row of a flow to the next: the row's own length, except for a pitched tile on the
  /// host, and for a part, which may lie within something larger.
  [[nodiscard]] SLUICE_ABI std::size_t pitch_bytes(std::size_t flow) const noexcept;
  /// The same from one plane of a 3-D part to the next.
  [[nodiscard]] SLUICE_ABI std::size_t plane_pitch_bytes(std::size_t flow) const noexcept;
  /// How many bytes the flow has, without gaps. 0 for a bad index.
  [[nodiscard]] SLUICE_ABI std::size_t size_bytes(std::size_t flow) const noexcept;
  /// Says that only the first `used_bytes` of a temporary that the task writes or updates are its value. The
  /// rest is never copied, and is free once the task's work has ended. A refusal changes nothing.
  SLUICE_ABI Status shrink(std::size_t flow, std::size_t used_bytes) const;

  /// Holds back later work on `stream` until the data are there and earlier tasks have finished with them.
  /// Call it before launching, unless the request asked for Arrival::landed. Does not block, except for a
  /// stream that cannot be made to wait.
  SLUICE_ABI void order(Stream stream);

  /// Ends the access. The data stay in place until the work now queued on `stream` has ended, and `done` is
  /// called after that and after any push-outs. Does not block on a fit stream. For another device's stream,
  /// or one that is capturing a graph, `done` gets Code::invalid_argument, and only outputs of Mode::write
  /// are poisoned.
  SLUICE_ABI void release(Stream stream, Done done = {});
  /// Ends the access when no work on the data is still running. Does not block.
  SLUICE_ABI void release_now(Done done = {});
  /// Ends the access and poisons the outputs. The memory stays out of use until the whole device has drained,
  /// which on CUDA blocks this call. On OpenCL that covers a queue of the caller's if order() was given it.
  SLUICE_ABI void fail(std::string_view reason = {}, Done done = {});

  /// Calls `next` as soon as the grant has ended, however it does, which is when successors may be requested.
  /// Each call adds one. It runs on the thread that ended the grant, or at once if that is over.
  SLUICE_ABI void after_release(Callback<void()> next);

 private:
  friend detail::Internals;
  [[nodiscard]] SLUICE_ABI void* address(std::size_t flow) const noexcept;
  [[nodiscard]] SLUICE_ABI void* workspace_address() const noexcept;
  SLUICE_ABI void drop() noexcept;

  detail::Request* request_ = nullptr;
};

/// What the body of Context::submit() works with. It is valid until the body returns.
class Launch {
 public:
  Launch(const Launch&) = delete;
  Launch& operator=(const Launch&) = delete;
  ~Launch() = default;

  /// As Grant::data(). On a device, only work queued on stream() may touch it.
  template <class T = void>
  [[nodiscard]] T* data(std::size_t flow) const noexcept {
    return grant_.data<T>(flow);
  }
  /// As Grant::workspace().
  template <class T = void>
  [[nodiscard]] T* workspace() const noexcept {
    return grant_.workspace<T>();
  }
  /// As Grant::pitch_bytes().
  [[nodiscard]] std::size_t pitch_bytes(std::size_t flow) const noexcept { return grant_.pitch_bytes(flow); }
  /// As Grant::plane_pitch_bytes().
  [[nodiscard]] std::size_t plane_pitch_bytes(std::size_t flow) const noexcept {
    return grant_.plane_pitch_bytes(flow);
  }
  /// As Grant::size_bytes().
  [[nodiscard]] std::size_t size_bytes(std::size_t flow) const noexcept { return grant_.size_bytes(flow); }
  /// As Grant::shrink().
  Status shrink(std::size_t flow, std::size_t used_bytes) const { return grant_.shrink(flow, used_bytes); }
  /// The stream to queue work on, already ordered behind the data. There is none on the host.
  [[nodiscard]] Stream stream() const noexcept { return stream_; }
  /// Which of the device's compute streams that is, for a library's handles that are kept by stream. Bodies
  /// on different threads may be given one stream at the same time.
  [[nodiscard]] std::size_t stream_index() const noexcept { return stream_index_; }

  /// The back end of the device that the task runs on. Null on the host.
  [[nodiscard]] SLUICE_ABI Backend* backend() const noexcept;

  /// Calls `next` as soon as the body has returned or thrown, which is when successors may be requested.
  /// Their work is then chained behind this task's on the device, with no wait for `done`.
  void after_release(Callback<void()> next) const { next_ = std::move(next); }

 private:
  friend detail::Internals;
  Launch(const Grant& grant, Stream stream, std::size_t stream_index, Callback<void()>& next) noexcept
      : grant_(grant), stream_(stream), stream_index_(stream_index), next_(next) {}

  const Grant& grant_;
  Stream stream_;
  std::size_t stream_index_;
  Callback<void()>& next_;
};

}  // namespace sluice
