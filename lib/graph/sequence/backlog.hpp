#pragma once

#include <deque>
#include <unordered_map>
#include <vector>

#include "graph/sequence/relatives.hpp"

namespace sluice::graph::detail {

// A sequence's tasks and the dependencies between them. It knows a datum only while a task that has not
// released uses it, so a datum that the program has dropped dies with its last task.
class Backlog {
 public:
  using Tasks = LooseList<PendingTask, Unrequested>;

  // A new last task, which is in no lane yet. `handles` are its flows', and it takes those that it needs. If
  // this throws, nothing has changed.
  PendingTask& add(Flows flows, Handles& handles, std::string_view name, bool is_hold = false);
  // A hold need not have had its turn. Returns the handles that no task needs any more.
  [[nodiscard]] Handles release(PendingTask& task) noexcept;
  void recycle(PendingTask& task) noexcept { spare_tasks_.push_front(task); }

  // By rank. A task is to unlink itself when it is requested, and a hold stays until its release.
  [[nodiscard]] Tasks& unrequested() noexcept { return unrequested_; }
  [[nodiscard]] std::uint64_t next_rank() const noexcept { return next_serial_; }
  // Null if there is none that has not released.
  [[nodiscard]] const PendingTask* latest_writer(const Data& data) const;
  // The latest size that a task has asked for, unless all of those have released.
  [[nodiscard]] std::optional<std::size_t> asked_bytes(const Data& data) const;
  // The room that all the tasks' data would take.
  [[nodiscard]] std::size_t room_bytes() const noexcept { return room_bytes_; }

 private:
  using DataMap = std::unordered_map<Data, TrackedDatum>;

  PendingTask& take_task();
  TrackedDatum& track(Data& handle);
  void add_junction(TrackedDatum& datum);
  void find_predecessors(PendingTask& task);
  void follow_relatives(PendingTask& task, const TrackedDatum& datum);
  void untrack(PendingTask& task, Handles& parting) noexcept;

  std::deque<PendingTask> tasks_;
  Tasks spare_tasks_;
  Tasks unrequested_;
  DataMap data_;
  std::vector<DataMap::node_type> spare_data_;
  Relatives relatives_;
  std::size_t resizers_ = 0;
  std::size_t room_bytes_ = 0;
  std::uint64_t next_serial_ = 1;
};

// The task and the ancestors that are still to be requested and are not yet urgent, by rank.
std::vector<Job*> laggards_behind(PendingTask& task);

}  // namespace sluice::graph::detail
