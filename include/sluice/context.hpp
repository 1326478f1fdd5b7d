/// @file
/// The context, which owns devices and serves requests.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "sluice/backend.hpp"
#include "sluice/counters.hpp"
#include "sluice/data.hpp"
#include "sluice/error.hpp"
#include "sluice/grant.hpp"
#include "sluice/options.hpp"
#include "sluice/place.hpp"

namespace sluice {

namespace detail {
class Core;
}

/// Names a request to Context::cancel(). It is a plain value that holds nothing, and may outlive anything.
class Ticket {
  friend detail::Internals;
  const void* context_ = nullptr;
  std::uint64_t serial_ = 0;
  std::uint32_t slot_ = 0;
  Place place_;
};

/// Hears of a grant, or of why there will be none.
using OnGrant = Callback<void(Result<Grant>)>;
/// A task's work. On a device it queues that work and returns. Throwing fails the task.
using Body = Callback<void(const Launch&)>;

/// How a datum is added into. The bodies are as for Context::submit(). They run on whichever thread is inside
/// sluice, never on an executor, and may run on several places at once.
struct Reduction {
  /// Fills flow 0 with the value that changes nothing when it is merged, such as zeros.
  std::function<void(const Launch&)> start = {};
  /// Adds flow 1 into flow 0. That must be associative and commutative, up to rounding.
  std::function<void(const Launch&)> merge = {};
  /// Takes the place of `start` on the host.
  std::function<void(const Launch&)> host_start = {};
  /// Takes the place of `merge` on the host, which then also merges what no device can.
  std::function<void(const Launch&)> host_merge = {};
};

/// Keeps a set of data coherent across the host and any number of devices.
///
/// Every function may be called from any thread, and from callbacks. Only those that say so block; from a
/// callback they give Code::would_block. Each request gets exactly one callback, refusals included, possibly
/// before the call returns. Callbacks run with no lock held and are never nested.
class Context {
 public:
  /// A context with the host as its only place. Throws Error.
  SLUICE_ABI explicit Context(ContextOptions options = {});
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;
  /// Cancels waiting tasks, fails held grants, and blocks until work in flight has ended. It finishes flushes
  /// that were asked for, unless they wait for a merge or for parts, and writes nothing else back. It must
  /// not run in one of this context's callbacks.
  SLUICE_ABI ~Context();

  /// @name Places
  /// @{

  /// Allocates the device's pool, and tests its links to the other devices. Blocks. Throws Error.
  SLUICE_ABI Place add_device(std::unique_ptr<Backend> backend, const DeviceOptions& options = {});
  /// The host.
  [[nodiscard]] static constexpr Place host() noexcept { return {}; }
  /// How many devices have been added.
  [[nodiscard]] SLUICE_ABI std::size_t device_count() const noexcept;
  /// The back end that was given for `device`, for its name and its streams. Throws Error for any other
  /// place.
  [[nodiscard]] SLUICE_ABI Backend& backend(Place device) const;
  /// Success if `to` copies straight from `from`; otherwise, why not.
  SLUICE_ABI Status link(Place from, Place to) const;

  /// @}
  /// @name Data
  /// These throw Error, and do not block. Wrapped memory is the caller's to touch only under a grant at its
  /// home, and must last until retire() reports or the context is destroyed. It must not overlap other
  /// wrapped memory.
  /// @{

  /// A datum whose home, and first value, is the caller's host memory.
  SLUICE_ABI Data wrap(void* host, std::size_t size_bytes, std::string_view name = {});
  /// The same for a 2-D tile. Only its own rows are ever touched.
  SLUICE_ABI Data wrap(void* host, const Pitched& layout, std::string_view name = {});
  /// A datum that no task may write.
  SLUICE_ABI Data wrap(const void* host, std::size_t size_bytes, std::string_view name = {});
  /// A 2-D tile that no task may write.
  SLUICE_ABI Data wrap(const void* host, const Pitched& layout, std::string_view name = {});
  /// A datum whose home is the caller's own memory on `device`, which lies outside the capacity. Work that
  /// fills it must have ended.
  SLUICE_ABI Data wrap_device(Place device, void* memory, std::size_t size_bytes, std::string_view name = {});
  /// A datum whose home, and first value, is a range of the file at `path`. The range must exist, and must
  /// not overlap another wrapped one. It takes host memory only while there is room. flush() and retire()
  /// report once the bytes have been written to the file, which they do not sync.
  SLUICE_ABI Data wrap_file(const std::string& path, std::uint64_t offset, std::size_t size_bytes,
                            FileAccess access, std::string_view name = {});
  /// A datum with no value yet, which takes host memory only if it has to go there.
  SLUICE_ABI Data temporary(std::size_t size_bytes, std::string_view name = {});
  /// A box of `whole`, to be used like any datum. Only its bytes travel, and it conflicts only with what it
  /// overlaps. It keeps its whole alive, and retiring it leaves the whole's value as it is.
  SLUICE_ABI Data part(const Data& whole, const Box& box, std::string_view name = {});
  /// Lets tasks add() into `data`. The next task, flush or retire that uses it in another way first has the
  /// partial sums merged into its value, or into a fresh start if it has none.
  SLUICE_ABI void set_reduction(const Data& data, Reduction bodies);

  /// @}
  /// @name Pinning
  /// @{

  /// Lets devices copy this whole region directly, until unpin() or the destructor. Failure is harmless: the
  /// memory is staged. Memory that the caller has pinned needs no call, and is never unpinned. Takes time.
  SLUICE_ABI Status pin(const void* host, std::size_t size_bytes);
  /// Undoes pin(). Gives Code::busy while data in the region have not been retired. Takes time.
  SLUICE_ABI Status unpin(const void* host);

  /// @}
  /// @name Tasks
  /// An access lasts from the request to the call that ends its grant. A request that conflicts with one
  /// in that time is refused; one made after it is ordered behind its work. A graph::Sequence infers the
  /// order for you.
  /// @{

  /// Makes the flows' data available at `place`, making room if need be.
  SLUICE_ABI Ticket acquire(Place place, Flows flows, OnGrant on_grant, const RequestOptions& options = {});
  /// As acquire(), but blocks. On a timeout the request is withdrawn, and the error says what was in its way.
  SLUICE_ABI Result<Grant> acquire_blocking(Place place, Flows flows, const RequestOptions& options = {},
                                            Timeout timeout = {});
  /// Acquires, runs `body` on a stream of sluice's choosing and releases. `done` is called when the work and
  /// any push-outs have ended. Without a `done`, the next wait_idle() reports a failure.
  SLUICE_ABI Ticket submit(Place place, Flows flows, Body body, Done done = {},
                           const RequestOptions& options = {});
  /// Withdraws a request that has not yet been granted, which then gets Code::cancelled. Otherwise does
  /// nothing.
  SLUICE_ABI void cancel(const Ticket& ticket);

  /// @}
  /// @name Moving and dropping values
  /// @{

  /// A hint: fetches read flows ahead of their task, whose position is each flow's next use. It displaces
  /// nothing that is needed sooner, and gives Code::skipped rather than do so. It waits for an open writer.
  SLUICE_ABI Ticket prefetch(Place place, Flows flows, Done done = {}, const RequestOptions& options = {});
  /// Brings the value home, after any writer that is open now and before any later one.
  SLUICE_ABI Ticket flush(const Data& data, Done done);
  /// As flush(), but blocks.
  SLUICE_ABI Status flush_blocking(const Data& data, Timeout timeout = {});
  /// Drops the value, with no write-back but one already commanded. Refused while a task has the datum, or a
  /// flush waits for its merge.
  SLUICE_ABI Status discard(const Data& data);
  /// Drops the value as a failed writer would, for a task that will never run. That comes after the tasks
  /// that have the datum now, even one that writes it.
  SLUICE_ABI Status poison(const Data& data);
  /// Refuses new requests for `data`, lets open ones finish, and calls `done` when the caller's buffer is
  /// free. On Code::poisoned or Code::data_lost it is free too, but lacks the value. On any other error the
  /// datum is left as it was.
  SLUICE_ABI Ticket retire(const Data& data, Retire how, Done done);
  /// As retire(), but blocks.
  SLUICE_ABI Status retire_blocking(const Data& data, Retire how = Retire::keep, Timeout timeout = {});

  /// @}
  /// @name Giving memory back
  /// @{

  /// Changes the size of the pool, and holds back new tasks meanwhile. Where the back end can resize in
  /// place, growing disturbs nothing, and shrinking waits for and evicts only the copies in the pool's tail.
  /// Otherwise it waits for all the running tasks, writes back, and replaces the pool. Waiting tasks that no
  /// longer fit are failed. If the driver refuses, the device runs on with the most that it can get of its
  /// old capacity, and the error says how much that is.
  SLUICE_ABI Ticket set_capacity(Place device, std::size_t capacity_bytes, Done done);
  /// As set_capacity(), but blocks.
  SLUICE_ABI Status set_capacity_blocking(Place device, std::size_t capacity_bytes, Timeout timeout = {});
  /// Keeps the pool to `most_bytes`, which may be 0, until a later call; `SIZE_MAX` lifts the limit. It is
  /// resized as by set_capacity(), but a task that fits the capacity and not the limit waits. If the driver
  /// refuses, the limit becomes what could be had.
  SLUICE_ABI Ticket limit_pool(Place device, std::size_t most_bytes, Done done);
  /// As limit_pool(), but blocks.
  SLUICE_ABI Status limit_pool_blocking(Place device, std::size_t most_bytes, Timeout timeout = {});
  /// Writes back and frees the pool, which the next task takes again. Gives Code::busy, and touches nothing,
  /// if any of it is in use or wanted. For the host, it gives back the memory that no mirror needs.
  SLUICE_ABI Ticket release_memory(Place device, Done done);
  /// As release_memory(), but blocks.
  SLUICE_ABI Status release_memory_blocking(Place device, Timeout timeout = {});
  /// Does so for every device and the host, even after one fails, and returns the first failure. Blocks.
  SLUICE_ABI Status release_all_memory_blocking(Timeout timeout = {});

  /// @}
  /// @name For a scheduler
  /// The answers may be out of date at once. These throw Error for a bad place, datum or tenant, and only the
  /// first takes a token.
  /// @{

  /// The most that one task's data may take on `device`: its capacity, or the tenant's quota of that. A limit
  /// on the pool does not change it.
  [[nodiscard]] SLUICE_ABI std::size_t largest_task_bytes(Place device, std::size_t tenant = 0) const;
  /// Rises when a device is added, resized or lost. Figures that were read after it hold until it does.
  [[nodiscard]] SLUICE_ABI std::uint64_t device_epoch() const noexcept;
  /// The bytes that would have to be copied to `place` for these flows.
  [[nodiscard]] SLUICE_ABI std::size_t missing_bytes(Place place, Flows flows) const;
  /// The index of the first of `tasks` with the fewest missing bytes, or nothing if there are no tasks.
  [[nodiscard]] SLUICE_ABI std::optional<std::size_t> cheapest(Place place,
                                                               std::span<const Flows> tasks) const;

  /// @}
  /// @name Progress
  /// @{

  /// Notices work that has ended and runs its callbacks. Returns whether there is more to poll for.
  SLUICE_ABI bool poll();
  /// Blocks until every request has ended and every callback has returned. Reports the first failure since
  /// the last call that nobody else heard of: a callback that threw, or a task with no `done`.
  SLUICE_ABI Status wait_idle(Timeout timeout = {});

  /// @}
  /// @name Looking inside
  /// @{

  /// What `device` has done. Throws Error for any other place.
  [[nodiscard]] SLUICE_ABI Counters counters(Place device) const;
  /// What `device` holds. Throws Error for any other place.
  [[nodiscard]] SLUICE_ABI Usage usage(Place device) const;
  /// What the host and the disk hold, and what they have done.
  [[nodiscard]] SLUICE_ABI HostUsage host_usage() const;
  /// The counters or the journal so far, as text. Throws Error if it needs a journal, and the context keeps
  /// none.
  [[nodiscard]] SLUICE_ABI std::string report(Report which) const;
  /// If nothing is in flight and yet a task is parked: its figures, and the grants to blame.
  [[nodiscard]] SLUICE_ABI std::optional<Error> stall_report() const;
  /// Success, or why `device` was lost.
  SLUICE_ABI Status health(Place device) const;
  /// The names of the data whose values went down with a device.
  [[nodiscard]] SLUICE_ABI std::vector<std::string> lost_data() const;
  /// Checks the bookkeeping against its invariants, and returns those that are broken. For tests: it is slow.
  [[nodiscard]] SLUICE_ABI std::vector<std::string> audit() const;

  /// @}

 private:
  detail::Core* core_;
};

}  // namespace sluice
