#pragma once

#include <unordered_map>
#include <vector>

#include "graph/compile_window.hpp"
#include "graph/execute/routing.hpp"
#include "graph/execute/submission.hpp"
#include "graph/sequence/devices.hpp"

namespace sluice::graph::detail {

// A plan for the tasks that a sequence had not requested at one moment. They go on being requested, in their
// old order, while it is made. What is left of a valid order is valid, so the rest can then take the new one.
//
// Only compile() is called without the sequence's lock.
class Window {
 public:
  Window(const Context& context, const Devices& devices, Backlog& backlog, const Window* previous);

  void compile(const Context& context, Policy policy);
  // Gives the tasks that are left their places, ranks and steps.
  void impose(Backlog& backlog, Lanes& lanes) noexcept;

  // The ranks that it covers.
  [[nodiscard]] std::uint64_t first_rank() const noexcept { return end_rank_ - tasks_.size(); }
  [[nodiscard]] std::uint64_t end_rank() const noexcept { return end_rank_; }

  // Adds the hints and commands of the task's step.
  void annotate(const PendingTask& task, Submission& submission);

 private:
  struct DeviceStart {
    Position position = 0;
    std::vector<Prefetch> reminders =
        {};  // The first uses of its residents, whose hints are an older plan's.
  };

  void record(PendingTask& task, bool is_bound);
  void record_wholes();
  [[nodiscard]] bool is_repeated_by(const Window& next) const;
  void find_reminders();
  void add_prefetch(const Prefetch& prefetch, Position first, std::vector<Fetch>& fetches) const;
  [[nodiscard]] PendingTask* task_at(Index step) const noexcept;

  Machine machine_;
  std::uint64_t end_rank_;
  std::vector<Ref<PendingTask>> tasks_;                        // By TaskId.
  std::vector<Ref<TrackedDatum>> data_;                        // By DataId.
  std::unordered_map<std::size_t, std::size_t> size_by_hash_;  // Names its data without keeping them alive.
  Graph graph_;
  Outset outset_;

  Plan plan_;
  Routing routing_;
  std::vector<DeviceStart> starts_;
};

}  // namespace sluice::graph::detail
