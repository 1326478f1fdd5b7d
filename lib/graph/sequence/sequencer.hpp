// What stands behind a Sequence. A task is queued at once, last, which is always a valid order, so the
// devices never wait for a plan. Plans then improve the order of what is still queued.
//
//   sequencer.cpp           a task's way from insert() to its end
//   sequencer_waiting.cpp   the calls that block
//   sequencer_planning.cpp  when, and on which thread, a window is planned
#pragma once

#include <list>
#include <memory>
#include <thread>

#include "graph/execute/executor.hpp"
#include "graph/sequence/horizon.hpp"
#include "graph/sequence/window.hpp"

namespace sluice::graph::detail {

class Sequencer final : public JobExecutor {
 public:
  Sequencer(Context& on, const SequenceOptions& options);

  void insert(Flows flows, Body& body, TaskOptions& options);
  Result<Grant> acquire(Place place, Flows flows, const RequestOptions& options, Timeout timeout);
  Status wait(Timeout timeout);
  void close() noexcept;
  std::chrono::nanoseconds planning_time();
  using JobExecutor::out_of_memory;

 private:
  // The earliest is the cause of any others that it poisoned.
  struct Failure {
    Status status;
    std::uint64_t task = UINT64_MAX;
  };

  enum class Lent : std::uint8_t { nothing, on_host, on_device };
  // A grant of acquire(), from its request to its end.
  struct Loan {
    std::thread::id borrower;
    Lent where;
  };
  using Loans = std::list<Loan>;

  bool step(Lock& lock) override;
  void describe(Job& job, Submission& submission) override;
  void launch(Job& job, const Launch& on) override;
  void hear_release(Job& job, std::uint64_t serial) override;
  void hear_end(Job& job, const Status& outcome) override;

  // False if they have not changed.
  bool look_at_devices(Lock& lock) noexcept;
  void release(Lock& lock, PendingTask& task);
  Status conclude(PendingTask& task, const Status& outcome) noexcept;

  void make_room(Lock& lock);
  Status block_until(Lock& lock, Callback<bool()> is_over, Timeout timeout = {}, bool drains = false);
  Result<Grant> serve(PendingTask& hold, Place place, Flows flows, const RequestOptions& options,
                      Timeout timeout);
  void end_hold(PendingTask& hold, Loans::iterator loan);
  template <class IsOver>
  bool block_unless_stalled(Lock& lock, IsOver is_over, Lent lent, bool drains);
  // Nothing more can happen until the program ends a grant.
  [[nodiscard]] bool is_stuck() noexcept;
  Status take_failure();
  void pass_on_failure(Lock& lock) noexcept;

  void consider_planning() noexcept;
  bool summon_planner(Lock& lock);
  void plan(Lock& lock) noexcept;
  [[nodiscard]] bool could_gain_from_plan() const noexcept;
  void accept_order() noexcept;

  const SequenceOptions options_;
  Devices devices_;
  Backlog backlog_;
  std::size_t unfinished_ = 0;  // Tasks, without holds.
  std::uint64_t inserted_ = 0;
  Failure failure_;
  Loans loans_;
  bool is_closed_ = false;

  std::size_t blocked_ = 0;  // Threads.
  std::size_t blocked_inserters_ = 0;

  Horizon horizon_;
  std::unique_ptr<Window> window_;
  enum class Planner : std::uint8_t { away, wanted, summoned } worker_ = Planner::away;
  bool is_planning_ = false;
  std::chrono::nanoseconds planning_time_ = {};
};

}  // namespace sluice::graph::detail
