/// @file
/// Options of contexts, devices and requests. Set them by name: later releases may add fields.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <limits>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "sluice/callback.hpp"
#include "sluice/data.hpp"

namespace sluice {

class Grant;

/// Who notices that a device's work has ended.
enum class Progress : std::uint8_t {
  thread,  ///< A thread for each device, which sleeps while the device is idle.
  poll,    ///< The caller, through Context::poll() and the blocking calls. The context starts no threads.
};

/// Runs a callback or a body somewhere else. It must run each job exactly once.
using Executor = std::function<void(Callback<void()> job)>;

/// One of the users that divide a context's devices. Its shares are of each device's pool. A copy counts for
/// the tenant whose request brought it there.
struct Tenant {
  /// Appears in errors.
  std::string name = {};
  /// Past this share it evicts its own copies first, though it may still use free room. Its tasks run if they
  /// fit it, and are refused if they do not. Its grants hold at most this much at once.
  double quota = 1;
  /// A tenant cannot take the reserved share of one with a higher priority.
  int priority = 0;
  /// By default, the quota. Others may use it until it is wanted.
  std::optional<double> reserved = {};
};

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
  /// The most host memory to allocate as mirrors for data that have none of the caller's. When it is spent,
  /// mirrors whose values are also elsewhere are taken back, and the others go to `spill_folder`. It
  /// counts the data's own bytes: if no mirror can leave, padding and gaps take memory beyond it.
  std::size_t mirror_budget_bytes = std::numeric_limits<std::size_t>::max();
  /// The most host memory to pin, apart from each device's staging buffer.
  std::size_t pin_budget_bytes = std::numeric_limits<std::size_t>::max();
  /// How many data, tasks, copies and samples to remember for Report::timeline and Report::trace, at about
  /// 200 bytes each. By default there is no journal.
  std::size_t journal_entries = 0;
  /// At most 64. The reserved shares must add up to 1 at most, and so must each quota with the shares that
  /// higher priorities reserve.
  std::vector<Tenant> tenants = {};
  /// Where values go that `mirror_budget_bytes` has no room for. They lie in one file that has no name, so no
  /// other user can open it, and it goes with the process. By default nothing is spilled.
  std::string spill_folder = {};
  /// The most that this file may grow to.
  std::size_t spill_budget_bytes = std::numeric_limits<std::size_t>::max();
};

/// How a device ranks the copies that carry no next use.
enum class Eviction : std::uint8_t {
  adaptive,  ///< By age, or by a guess at each one's next use, whichever has lately moved less.
  lru,       ///< By age alone.
};

/// The caller's own source of device memory, such as RMM's or PyTorch's. Both functions are called with no
/// lock held and with the device current, on any thread, until the context's destructor returns.
struct PoolAllocator {
  /// Memory that is aligned to 256 bytes, and that any stream may use at once. Null or a throw is a refusal.
  std::function<void*(std::size_t size_bytes)> allocate = {};
  /// Takes it back. No work still uses it.
  std::function<void(void* memory, std::size_t size_bytes)> deallocate = {};
};

/// For Context::add_device().
struct DeviceOptions {
  /// The size of the pool, rounded down to 256 bytes. By default it comes from what the device has free.
  std::optional<std::size_t> capacity_bytes = {};
  /// The share of the pool that queued work may keep in use. Two tasks of each tenant are always admitted, if
  /// they fit.
  double lookahead = 0.75;
  /// The size of the buffer that unpinned host memory is copied through. It is allocated at first need.
  std::size_t staging_bytes = 32 * MiB;
  /// With no `capacity_bytes`, the pool is this share of what is free, less `margin_bytes`. If another
  /// process takes memory meanwhile, it is worked out again.
  double free_share = 0.9;
  /// See `free_share`.
  std::size_t margin_bytes = 0;
  /// A first pool that would be smaller than this is refused.
  std::size_t least_capacity_bytes = 0;
  /// Takes no memory until a task needs it. The pool is sized then, and if it is refused, so are the waiting
  /// tasks.
  bool allocate_at_first_use = false;
  /// How many threads may copy to and from the staging buffer at once: the progress thread, and oneTBB's
  /// workers. With Progress::poll the poller copies alone.
  std::size_t staging_threads = 6;
  /// In a context with tenants it is always Eviction::lru.
  Eviction eviction = Eviction::adaptive;
  /// If it is set, the pool comes from here, and each resize replaces it.
  PoolAllocator allocator = {};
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
  /// Among requests that wait for room, higher goes first. Its uploads pass those of lower priorities.
  int priority = 0;
  /// This task's place in the order that Flow::next_use() refers to. Without one, it is the place after the
  /// device's last task, starting at 0. A request that has one does not overtake another task that waits for
  /// room, except within its tenant's share.
  std::optional<Position> position = {};
  /// When the grant arrives.
  Arrival arrival = Arrival::queued;
  /// Runs this request's callbacks and body in place of the context's executor. It must outlive the request.
  const Executor* executor = nullptr;
  /// An index into ContextOptions::tenants.
  std::size_t tenant = 0;
  /// The grants that the caller will keep while this task waits for room. If only such grants keep such tasks
  /// waiting, the least urgent task fails with Code::back_off. So does one that would wait for its turn to
  /// commute, or for a reduction. It is only read during the call.
  std::span<const Grant* const> holding = {};
  /// The caller has planned the evictions, so the device follows its hints to the letter. It guesses no next
  /// use, and waits for the best victim although its link is idle, unless a copy with no next use will do.
  bool planned = false;
  /// Scratch memory for this task alone, at Grant::workspace(). It is granted with the flows, counts as they
  /// do, is never copied, and is free again once the task's work has ended.
  std::size_t workspace_bytes = 0;
};

/// How long a blocking call may wait. Empty means for ever.
using Timeout = std::optional<std::chrono::nanoseconds>;

/// What tasks may do with a range of a file.
enum class FileAccess : std::uint8_t {
  read_only,   ///< Only read it.
  read_write,  ///< Write it too.
};

/// What Context::retire() does with the value.
enum class Retire : std::uint8_t {
  keep,  ///< Brings it home first, if it has one.
  drop,  ///< Lets it go, and leaves the caller's buffer unspecified.
};

}  // namespace sluice
