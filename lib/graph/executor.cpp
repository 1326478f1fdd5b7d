// Requests each place's steps in order, each as soon as its predecessors have released their grants. Nothing
// waits for a device: steps are requested from the callbacks of earlier ones.
#include "graph/executor.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <memory>
#include <mutex>
#include <unordered_set>

#include "graph/frees.hpp"
#include "graph/program.hpp"
#include "graph/routing.hpp"
#include "graph/simulated_host.hpp"
#include "support/exception_text.hpp"
#include "support/workers.hpp"

namespace sluice::graph {
namespace detail {
namespace {

// Far more than any device admits ahead, and few enough that a huge graph is not all in memory as requests.
constexpr std::size_t most_outstanding = 4096;

// By device, and then for the host.
std::vector<Position> first_positions(const Context& context, const Plan& plan) {
  std::vector<Position> first(context.device_count() + 1);
  for (std::uint32_t device = 0; plan.repeats && device + 1 < first.size(); ++device) {
    first[device] = context.usage(Place::device(device)).next_position;
  }
  return first;
}

class Run : public std::enable_shared_from_this<Run> {
 public:
  Run(Context& context, const Graph& graph, const Plan& plan, std::span<const Data> data,
      const RunOptions& options, const StandIn& stand_in)
      : context_(context),
        graph_(graph),
        plan_(plan),
        data_(data),
        options_(options),
        stand_in_(stand_in),
        routing_(route(context, graph, plan, options.leave_results)),
        first_positions_(first_positions(context, plan)),
        frees_(graph),
        lanes_(context.device_count() + 1),
        released_(plan.steps.size()) {
    Rows<Index> predecessors;
    for (Index index = 0; index < plan.steps.size(); ++index) {
      for (const Index earlier : plan.steps[index].predecessors) predecessors.add(earlier);
      predecessors.end_row();
      unreleased_.push_back(static_cast<Index>(plan.steps[index].predecessors.size()));
      if (!routing_.places[index].is_host()) lane_of(index).steps.push_back(index);
      if (routing_.places[index].is_host() && unreleased_.back() == 0) lanes_.back().steps.push_back(index);
    }
    successors_ = predecessors.transposed(plan.steps.size());
    if (!std::ranges::any_of(routing_.places, &Place::is_host)) return;
    if (options.simulator) {
      simulated_host_.emplace(*options.simulator);
    } else if (options.host_workers != 0U) {
      workers_ = sluice::detail::tbb_workers(options.host_workers);
    }
  }

  // Waiting for a flush behind a writer blocks the way that the context prefers, polling it if need be, and
  // without waiting for anybody else's requests.
  Status run() {
    const Data latch = context_.temporary(0);
    Result<Grant> held = context_.acquire_blocking(Context::host(), {sluice::write(latch)});
    if (!held) return held.status();
    latch_ = std::move(*held);
    advance(std::unique_lock(mutex_));
    if (simulated_host_) {
      simulated_host_->serve_until(context_, [&] {
        const std::lock_guard lock(mutex_);
        return !latch_;
      });
    }
    const Status waited = context_.flush_blocking(latch);
    const std::lock_guard lock(mutex_);
    return failure_.ok() ? waited : failure_;
  }

 private:
  // A device's steps keep the plan's order. The host's are added as they become ready.
  struct Lane {
    std::vector<Index> steps;
    std::size_t next = 0;
    std::size_t outstanding = 0;
  };

  Lane& lane_of(Index step) {
    const Place place = routing_.places[step];
    return place.is_host() ? lanes_.back() : lanes_[place.index()];
  }

  Index take_ready_step() {
    for (Lane& lane : lanes_) {
      if (lane.next == lane.steps.size() || lane.outstanding == most_outstanding) continue;
      if (unreleased_[lane.steps[lane.next]] > 0) continue;
      ++lane.outstanding;
      return lane.steps[lane.next++];
    }
    return none;
  }

  // One thread at a time makes requests, which keeps them in order. The others only leave their news.
  void advance(std::unique_lock<std::mutex> lock) {
    if (std::exchange(advancing_, true)) return;
    while (failure_.ok() && (retire_freed_data(lock) || request_ready_step(lock))) {
    }
    if (outstanding_ == 0 && failure_.ok() && !std::exchange(flushing_, true)) {
      outstanding_ = routing_.results.size();
      lock.unlock();
      for (const DataId result : routing_.results) context_.flush(datum(result), done_of(none));
      lock.lock();
    }
    advancing_ = false;
    if (outstanding_ > 0) return;
    Grant latch = std::move(latch_);
    lock.unlock();
    latch.release_now();
  }

  // These two let go of the lock meanwhile, and return whether there was anything to do.
  bool retire_freed_data(std::unique_lock<std::mutex>& lock) {
    const std::vector<DataId> due = frees_.take_due();
    if (due.empty()) return false;
    outstanding_ += due.size();
    lock.unlock();
    for (const DataId data : due) {
      context_.retire(datum(data), graph_[data].temporary ? Retire::drop : Retire::keep, done_of(none));
    }
    lock.lock();
    return true;
  }

  bool request_ready_step(std::unique_lock<std::mutex>& lock) {
    const Index step = take_ready_step();
    if (step == none) return false;
    ++outstanding_;
    prefetches_.clear();
    for (const Prefetch& prefetch : plan_.steps[step].prefetches) {
      if (!prefetch.after || released_[*prefetch.after]) prefetches_.push_back(&prefetch);
    }
    lock.unlock();
    request(step);
    lock.lock();
    return true;
  }

  Done done_of(Index step) {
    return [self = shared_from_this(), step](const Status& outcome) { self->note_end(step, outcome); };
  }

  [[nodiscard]] const Data& datum(DataId id) const { return data_[static_cast<std::size_t>(id)]; }

  void request(Index index) {
    const Step& step = plan_.steps[index];
    const Place place = routing_.places[index];
    const Position first = place.is_host() ? first_positions_.back() : first_positions_[place.index()];
    const auto in_this_run = [&](Position position) { return position + std::min(first, never - position); };
    flows_.clear();
    for (std::size_t each = 0; each < step.flows.size(); ++each) {
      const PlannedFlow& planned = step.flows[each];
      Flow flow(datum(planned.data), planned.mode);
      if (planned.next_use) flow = flow.next_use(in_this_run(*planned.next_use));
      if (planned.discard_after) flow = flow.discard_after();
      flows_.push_back(routing_.push_outs[index][each] != 0 ? flow.push_out() : flow);
    }
    const RequestOptions options{.name = graph_[step.task].name,
                                 .position = in_this_run(step.position),
                                 .tenant = options_.tenant,
                                 .planned = plan_.planned};
    const auto launch = [this, index](const Launch& on) {
      on.after_release([self = shared_from_this(), index] { self->note_release(index); });
      const Task& task = graph_[plan_.steps[index].task];
      if (stand_in_) {
        stand_in_(task, on);
      } else {
        (routing_.places[index].is_host() ? task.host_body : task.device_body)(on);
      }
    };
    RequestOptions where = options;
    if (place.is_host() && workers_) where.executor = &workers_;
    if (place.is_host() && simulated_host_) where.executor = &simulated_host_->after(graph_[step.task].cost);
    context_.submit(place, flows_, launch, done_of(index), where);
    if (place.is_host()) return;
    for (const Prefetch* prefetch : prefetches_) {
      context_.prefetch(place,
                        {sluice::read(datum(prefetch->data)).next_use(in_this_run(prefetch->next_use))}, {},
                        options);
    }
  }

  void note_release(Index step) {
    std::unique_lock lock(mutex_);
    release_successors(step);
    advance(std::move(lock));
  }

  void release_successors(Index step) {
    if (released_[step]) return;
    released_[step] = true;
    frees_.note_released(plan_.steps[step].task);
    for (const Index next : successors_[step]) {
      if (--unreleased_[next] == 0 && routing_.places[next].is_host()) lanes_.back().steps.push_back(next);
    }
  }

  // A step's end can be heard, on another thread, before its release.
  void note_end(Index step, const Status& outcome) {
    std::unique_lock lock(mutex_);
    // A successor that was chained behind a failure may report first, with only an echo of it.
    if (!outcome && (failure_.ok() || failure_.code() == Code::poisoned)) failure_ = outcome;
    --outstanding_;
    if (step != none) {
      --lane_of(step).outstanding;
      release_successors(step);
      report_progress();
    }
    advance(std::move(lock));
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

  // The caller's. They are not touched once the latch has been released.
  Context& context_;
  const Graph& graph_;
  const Plan& plan_;
  const std::span<const Data> data_;
  const RunOptions& options_;
  const StandIn& stand_in_;

  const Routing routing_;
  const std::vector<Position> first_positions_;
  Rows<Index> successors_;
  Executor workers_;
  std::optional<SimulatedHost> simulated_host_;

  // Only for the thread that is advancing.
  std::vector<Flow> flows_;
  std::vector<const Prefetch*> prefetches_;

  std::mutex mutex_;  // Guards what follows.
  Frees frees_;
  std::vector<Lane> lanes_;
  std::vector<Index> unreleased_;  // Predecessors, by step.
  std::vector<bool> released_;
  std::size_t outstanding_ = 0;
  std::size_t ended_ = 0;
  bool advancing_ = false;
  bool flushing_ = false;
  Status failure_;
  Grant latch_;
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
  if (data.size() != graph.data.size()) {
    return Error(Code::invalid_argument,
                 fmt::format("the graph has {} data, but {} were given", graph.data.size(), data.size()));
  }
  std::vector<Data> bound(data.begin(), data.end());
  for (std::size_t index = 0; index < bound.size(); ++index) {
    const Datum& datum = graph.data[index];
    if (!bound[index] && datum.temporary) bound[index] = context.temporary(datum.size_bytes, datum.name);
    if (bound[index] && bound[index].size_bytes() == datum.size_bytes) continue;
    return Error(
        Code::invalid_argument,
        fmt::format("datum {} ('{}') needs a handle to {} bytes", index, datum.name, datum.size_bytes),
        {.datum = datum.name});
  }
  // The plan's dependencies are by index, so they would miss a datum that goes by two.
  if (std::unordered_set<Data>(bound.begin(), bound.end()).size() != bound.size()) {
    return Error(Code::invalid_argument, "one datum was given for two of the graph's");
  }
  return detail::execute(context, graph, plan, bound, options);
}

}  // namespace sluice::graph
