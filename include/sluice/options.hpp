/// @file
/// Options of contexts, devices and requests. Set them by name: later releases may add fields.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <limits>
#include <optional>
#include <string_view>

#include "sluice/callback.hpp"
#include "sluice/data.hpp"

namespace sluice {

/// Who notices that a device's work has ended.
enum class Progress : std::uint8_t {
  thread,  ///< A thread for each device, which sleeps while the device is idle.
  poll,    ///< The caller, through Context::poll() and the blocking calls. The context starts no threads.
};

/// Runs a callback or a body somewhere else. It must run each job exactly once.
using Executor = std::function<void(Callback<void()> job)>;

/// For Context's constructor.
struct ContextOptions {
  /// Who notices that a device's work has ended.
  Progress progress = Progress::thread;
  /// With Progress::poll: called when a device that was idle needs polling again. It may be called on any
  /// thread that is inside sluice, and should only signal.
  std::function<void()> on_work = {};
  /// Runs callbacks and bodies, until the context's destructor returns. Without one, they run on whichever
  /// thread is inside sluice.
  Executor executor = {};
  /// The most host memory to allocate as mirrors for data that have none of the caller's.
  std::size_t mirror_budget_bytes = std::numeric_limits<std::size_t>::max();
  /// The most host memory to pin, apart from each device's staging buffer.
  std::size_t pin_budget_bytes = std::numeric_limits<std::size_t>::max();
  /// How many data, tasks, copies and samples to remember for Report::timeline and Report::trace, at about
  /// 200 bytes each. By default there is no journal.
  std::size_t journal_entries = 0;
};

/// For Context::add_device().
struct DeviceOptions {
  /// The size of the pool, rounded down to 256 bytes. By default, nine tenths of what the device has free.
  std::optional<std::size_t> capacity_bytes = {};
  /// The share of the pool that queued work may pin. Two tasks are always admitted, if they fit.
  double lookahead = 0.75;
  /// The size of the buffer that unpinned host memory is copied through. It is allocated at first need.
  std::size_t staging_bytes = 32 * MiB;
};

/// When a device grant arrives. A host grant always waits for its bytes.
enum class Arrival : std::uint8_t {
  queued,  ///< Once its transfers are queued. The caller orders a stream behind them.
  landed,  ///< Once the bytes are there, and earlier work on them has ended.
};

/// For one request.
struct RequestOptions {
  /// Appears in errors. It is copied.
  std::string_view name = {};
  /// Among requests that wait for room, higher goes first.
  int priority = 0;
  /// This task's place in the order that Flow::next_use() refers to. Without one, it is the place after the
  /// device's last task, starting at 0. A request that has one does not overtake another that waits for room.
  std::optional<Position> position = {};
  /// When the grant arrives.
  Arrival arrival = Arrival::queued;
  /// Runs this request's callbacks and body in place of the context's executor. It must outlive the request.
  const Executor* executor = nullptr;
};

/// How long a blocking call may wait. Empty means for ever.
using Timeout = std::optional<std::chrono::nanoseconds>;

/// What Context::retire() does with the value.
enum class Retire : std::uint8_t {
  keep,  ///< Brings it home first.
  drop,  ///< Lets it go, and leaves the caller's buffer unspecified.
};

}  // namespace sluice
