// What stands behind a Sequence. A task is queued at once, last, which is always a valid order, so the
// devices never wait for a plan. Plans then improve the order of what is still queued.
//
//   sequencer.cpp           a task's way from insert() to its end
//   sequencer_waiting.cpp   the calls that block
//   sequencer_planning.cpp  when, and on which thread, a window is planned
#pragma once

#include <memory>

#include "graph/execute/executor.hpp"
#include "graph/places.hpp"
#include "graph/sequence/horizon.hpp"
#include "graph/sequence/window.hpp"

namespace sluice::graph::detail {

class Sequencer final : public JobExecutor {
 public:
  Sequencer(Context& on, const SequenceOptions& options);

  void insert(Flows flows, Body& body, TaskOptions& options);
  Result<Grant> acquire(Place place, Flows flows, const RequestOptions& options, Timeout timeout);
  Status wait(Timeout timeout);
  void close();
  std::chrono::nanoseconds planning_time();

 private:
  // The earliest is the cause of any others that it poisoned.
  struct Failure {
    Status status;
    std::uint64_t task = UINT64_MAX;
  };

  bool step(Lock& lock) override;
  void describe(Job& job, Submission& submission) override;
  void launch(Job& job, const Launch& on) override;
  void hear_release(Job& job, std::uint64_t serial) override;
  void hear_end(Job& job, const Status& outcome) override;

  std::optional<Place> checked_place(Lock& lock, const TaskNeeds& needs, std::string_view name);
  void look_at_devices(Lock& lock);
  void enqueue(PendingTask& task) noexcept;
  void release(Lock& lock, PendingTask& task);
  Status conclude(PendingTask& task, const Status& outcome);

  void make_room(Lock& lock);
  Status block_until(Lock& lock, Callback<bool()> is_over, Timeout timeout = {}, bool drains = false);
  Result<Grant> serve(PendingTask& hold, Place place, Flows flows, const RequestOptions& options,
                      Timeout timeout);
  void end_hold(PendingTask& hold);
  // Nothing more can happen until the program ends a grant.
  [[nodiscard]] bool is_stuck() noexcept;
  Status take_failure();

  void consider_planning() noexcept;
  bool summon_planner(Lock& lock);
  void plan(Lock& lock) noexcept;
  [[nodiscard]] bool could_gain_from_plan() const noexcept;
  void accept_order() noexcept;

  const SequenceOptions options_;
  Devices devices_;
  bool are_devices_outdated_ = false;
  Backlog backlog_;
  std::size_t unfinished_ = 0;  // Tasks, without holds.
  std::uint64_t inserted_ = 0;
  Failure failure_;

  std::size_t blocked_ = 0;  // Threads.
  std::size_t blocked_inserters_ = 0;

  Horizon horizon_;
  std::unique_ptr<Window> window_;
  enum class Planner : std::uint8_t { away, wanted, summoned } worker_ = Planner::away;
  bool is_planning_ = false;
  std::chrono::nanoseconds planning_time_ = {};
};

}  // namespace sluice::graph::detail
