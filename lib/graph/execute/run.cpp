// Runs a whole plan.
#include "graph/execute/run.hpp"

#include <algorithm>
#include <memory>

#include "graph/execute/binding.hpp"
#include "graph/execute/executor.hpp"
#include "graph/execute/frees.hpp"
#include "graph/execute/routing.hpp"
#include "graph/program.hpp"
#include "support/exception_text.hpp"

namespace sluice::graph {
namespace detail {
namespace {

// By device, and then for the host.
std::vector<Position> first_positions(const Context& context, const Plan& plan) {
  std::vector<Position> first(context.device_count() + 1);
  for (std::uint32_t device = 0; plan.repeats && device + 1 < first.size(); ++device) {
    first[device] = context.usage(Place::device(device)).next_position;
  }
  return first;
}

// A job's rank is the index of its step.
class Run final : public JobExecutor {
 public:
  Run(Context& on, const Graph& graph, const Plan& plan, std::span<const Data> data,
      const RunOptions& options, const StandIn& stand_in)
      : JobExecutor(on, {options.host_workers, options.simulator}),
        graph_(graph),
        plan_(plan),
        data_(data),
        options_(options),
        stand_in_(stand_in),
        routing_(route(on, graph, plan, options.leave_results)),
        first_positions_(first_positions(on, plan)),
        frees_(graph),
        jobs_(plan.steps.size()) {
    std::size_t edges = 0;
    for (const Step& step : plan.steps) edges += step.predecessors.size();
    edges_.reserve(edges);
    for (Index index = 0; index < plan.steps.size(); ++index) {
      Job& job = jobs_[index];
      job.rank = index;
      job.may_lag = std::ranges::count(plan.steps[index].flows, Mode::add, &PlannedFlow::mode) > 0;
      job.place = routing_.places[index];
      for (const Index earlier : plan.steps[index].predecessors) {
        job.follow(edges_.emplace_back(jobs_[earlier]));
      }
      lanes().push_back(job);
    }
  }

  Status run() {
    Lock lock = locked();
    const Status waited =
        await(lock, [&] { return is_quiet() && !is_advancing() && (is_flushing_ || !failure_.ok()); });
    return failure_.ok() ? waited : failure_;
  }

 private:
  [[nodiscard]] bool is_quiet() noexcept { return lanes().outstanding() == 0 && homecomings_ == 0; }
  [[nodiscard]] const Data& datum(DataId id) const { return data_[static_cast<std::size_t>(id)]; }

  bool step(Lock& lock) override {
    return failure_.ok() && (retire_freed_data(lock) || request_next(lock) || flush_results(lock));
  }

  bool retire_freed_data(Lock& lock) {
    const std::vector<DataId> due = frees_.take_due();
    if (due.empty()) return false;
    homecomings_ += due.size();
    lock.unlock();
    for (const DataId data : due) {
      context().retire(datum(data), graph_[data].temporary ? Retire::drop : Retire::keep, homecoming());
    }
    lock.lock();
    return true;
  }

  bool flush_results(Lock& lock) {
    if (!is_quiet() || std::exchange(is_flushing_, true)) return false;
    homecomings_ = routing_.results.size();
    lock.unlock();
    for (const DataId result : routing_.results) context().flush(datum(result), homecoming());
    lock.lock();
    return true;
  }

  Done homecoming() {
    return [this, self = shared_from_this()](const Status& outcome) {
      Lock lock = locked();
      note(outcome);
      --homecomings_;
      advance(lock);
    };
  }

  void describe(Job& job, Submission& submission) override {
    const Step& planned = plan_.steps[job.rank];
    const Position first =
        job.place.is_host() ? first_positions_.back() : first_positions_[job.place.index()];
    for (std::size_t index = 0; index < planned.flows.size(); ++index) {
      const PlannedFlow& each = planned.flows[index];
      Flow flow = with_next_use({datum(each.data), each.mode}, each, first);
      if (each.discard_after) flow = flow.discard_after();
      for (const NewSize& size : graph_[planned.task].sizes) {
        if (size.data == each.data && writes(each.mode)) flow = flow.resized(size.size_bytes);
      }
      submission.flows.push_back(routing_.push_outs[job.rank][index] != 0 ? flow.push_out() : flow);
    }
    submission.options = {.name = graph_[planned.task].name,
                          .position = counted_from(first, planned.position),
                          .tenant = options_.tenant,
                          .planned = plan_.planned,
                          .workspace_bytes = graph_[planned.task].workspace_bytes};
    submission.cost = graph_[planned.task].cost;
    if (job.place.is_host()) return;
    for (const Prefetch& each : planned.prefetches) {
      if (each.after && jobs_[*each.after].state != Job::State::released) continue;
      submission.prefetches.push_back({datum(each.data), counted_from(first, each.next_use)});
    }
  }

  void launch(Job& job, const Launch& on) override {
    const Task& task = graph_[plan_.steps[job.rank].task];
    if (stand_in_) return stand_in_(task, on);
    (job.place.is_host() ? task.host_body : task.device_body)(on);
  }

  void hear_release(Job& job, std::uint64_t /*serial*/) override {
    Lock lock = locked();
    if (release(job)) advance(lock);
  }

  void hear_end(Job& job, const Status& outcome) override {
    Lock lock = locked();
    note(outcome);
    release(job);
    lanes().end(job);
    report_progress();
    advance(lock);
  }

  // False if that has been done.
  bool release(Job& job) {
    if (job.state == Job::State::released) return false;
    lanes().release(job);
    frees_.note_released(plan_.steps[job.rank].task);
    return true;
  }

  // A successor that was chained behind a failure may report first, with only an echo of it.
  void note(const Status& outcome) {
    if (!outcome && (failure_.ok() || failure_.code() == Code::poisoned)) failure_ = outcome;
  }

  void report_progress() {
    try {
      if (options_.on_progress) options_.on_progress(++ended_);
    } catch (...) {
      if (failure_.ok()) {
        failure_ = Error(Code::task_failed, "on_progress threw: " + sluice::detail::exception_text());
      }
    }
  }

  // The caller's. They are not touched once run() has returned.
  const Graph& graph_;
  const Plan& plan_;
  const std::span<const Data> data_;
  const RunOptions& options_;
  const StandIn& stand_in_;

  const Routing routing_;
  const std::vector<Position> first_positions_;

  Frees frees_;
  std::vector<Job> jobs_;
  std::vector<Edge> edges_;
  std::size_t homecomings_ = 0;  // Flushes and retires that have not ended.
  std::size_t ended_ = 0;
  bool is_flushing_ = false;
  Status failure_;
};

}  // namespace

Status execute(Context& context, const Graph& graph, const Plan& plan, std::span<const Data> data,
               const RunOptions& options, const StandIn& stand_in) {
  try {
    return std::make_shared<Run>(context, graph, plan, data, options, stand_in)->run();
  } catch (const Error& error) {
    return error;
  }
}

}  // namespace detail

Status run(Context& context, const Graph& graph, const Plan& plan, std::span<const Data> data,
           const RunOptions& options) {
  if (Status matches = detail::check_plan(graph, plan); !matches) return matches;
  try {
    return detail::execute(context, graph, plan, detail::bind(context, graph, data), options);
  } catch (const Error& error) {
    return error;
  }
}

}  // namespace sluice::graph
