/// @file
/// Tasks as they come, in program order. Link `sluice::graph`.
#pragma once

#include <chrono>
#include <cstddef>
#include <memory>
#include <optional>
#include <string_view>

#include "sluice/context.hpp"
#include "sluice/graph/policy.hpp"

namespace sluice {
class Simulator;
}

namespace sluice::graph {

namespace detail {
class Sequencer;
}

/// For Sequence's constructor.
struct SequenceOptions {
  /// How many tasks may be unfinished at once. A plan sees no further.
  std::size_t window = 16384;
  /// How much planning is done.
  Policy policy = Policy::reorder;
  /// Weighs traffic against the tasks' costs.
  double link_bytes_per_second = 50e9;
  /// As RunOptions::host_workers.
  std::optional<unsigned> host_workers = {};
  /// For RequestOptions::tenant.
  std::size_t tenant = 0;
  /// As RunOptions::simulator. Host tasks then run only while a call to the sequence blocks.
  Simulator* simulator = nullptr;
};

/// For Sequence::insert().
struct TaskOptions {
  /// Appears in errors. It is copied.
  std::string_view name = {};
  /// Where it must run. By default sluice chooses a device.
  std::optional<Place> place = {};
  /// How long it takes. If tasks have costs, they are planned for time.
  std::chrono::nanoseconds cost = {};
  /// Does the work on the host, if the task is placed there, has no other body, or fits no device.
  Body host_body = {};
  /// Hears how the task ended. A failure is reported by Sequence::wait() as well.
  Done done = {};
  /// For RequestOptions::workspace_bytes.
  std::size_t workspace_bytes = 0;
};

/// Runs tasks so that they give the values of the order in which they were inserted. It infers their
/// dependencies from their flows, and plans the pending ones while earlier ones run.
///
/// Every function may be called from any thread, and from bodies and callbacks, where none of them blocks.
class Sequence {
 public:
  /// A sequence on `context`, which must outlive it. Throws Error.
  SLUICE_ABI explicit Sequence(Context& context, const SequenceOptions& options = {});
  Sequence(const Sequence&) = delete;
  Sequence& operator=(const Sequence&) = delete;
  /// Blocks until the tasks have ended, apart from those that wait for a grant from acquire_blocking(). Those
  /// run when it ends. A failure that wait() has not returned is left for Context::wait_idle().
  SLUICE_ABI ~Sequence();

  /// Appends a task, and keeps its data alive. `body` is as for Context::submit(), and also serves a task
  /// that is placed on the host with no host body. The flows' commands hold, and their next uses are ignored.
  ///
  /// Blocks while the window is full. It overfills the window instead in a callback, or if the tasks wait for
  /// a grant that this thread took from acquire_blocking(). Throws Error, and inserts nothing, for a task
  /// that can never run.
  SLUICE_ABI void insert(Flows flows, Body body, TaskOptions options = {});

  /// As Context::acquire_blocking(), in its turn among the tasks. It waits only for those that it depends on,
  /// and they go first. Later tasks that conflict with the grant wait until it ends.
  SLUICE_ABI Result<Grant> acquire_blocking(Place place, Flows flows, const RequestOptions& options = {},
                                            Timeout timeout = {});

  /// Blocks until every task has ended. Returns the earliest one's failure, of those since the last call.
  /// Results stay where they were made.
  SLUICE_ABI Status wait(Timeout timeout = {});

  /// The processor time that its plans have taken so far.
  [[nodiscard]] SLUICE_ABI std::chrono::nanoseconds planning_time() const;

 private:
  std::shared_ptr<detail::Sequencer> sequencer_;
};

}  // namespace sluice::graph
