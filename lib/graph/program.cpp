#include "graph/program.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "graph/dependencies.hpp"
#include "graph/places.hpp"

namespace sluice::graph::detail {
namespace {

Index choose_place(const Graph& graph, Index index, std::size_t room_bytes, const Program& program) {
  const Task& task = graph.tasks[index];
  const Result<std::optional<Place>> required = required_place_of(
      {static_cast<bool>(task.device_body), static_cast<bool>(task.host_body), task.place, room_bytes},
      program.machine.capacity_bytes);
  if (!required) {
    const Error& error = required.error();
    refuse_task(graph, index, error.code(), error.what(), {.shortage = error.shortage()});
  }
  const std::optional<Place> place = required.value();
  if (!place) return Program::any_device;
  return place->is_host() ? program.host() : place->index();
}

bool all_fit(std::span<const std::size_t> sizes, std::size_t beside_bytes, std::size_t room_bytes) {
  if (beside_bytes > room_bytes) return false;
  room_bytes -= beside_bytes;
  for (const std::size_t size_bytes : sizes) {
    if (footprint(size_bytes) > room_bytes) return false;
    room_bytes -= footprint(size_bytes);
  }
  return true;
}

Status check_frees(const Graph& graph, bool repeats) {
  for (const Datum& datum : graph.data) {
    const char* objection = nullptr;
    if (datum.freed_after && static_cast<std::size_t>(*datum.freed_after) >= graph.tasks.size()) {
      objection = "is freed after a task that is not in the graph";
    } else if (datum.freed_after && repeats && !datum.temporary) {
      objection = "is freed, so the plan cannot repeat";
    }
    if (objection) {
      return Error(Code::invalid_argument, fmt::format("'{}' {}", datum.name, objection),
                   {.datum = datum.name});
    }
  }
  return {};
}

// Follows the data through the tasks, in program order.
class Tracer {
 public:
  Tracer(const Graph& graph, Program& program) : graph_(graph), program_(program), data_(graph.data.size()) {
    for (Index data = 0; data < data_.size(); ++data) {
      data_[data].value = data;
      program_.values.push_back({data});
    }
  }

  // Returns the room that the task needs.
  std::size_t add(Index task) {
    listed_.clear();
    for (const Access& access : graph_.tasks[task].accesses) {
      const auto data = static_cast<Index>(access.data);
      if (data >= data_.size()) refuse_unknown_datum(graph_, task);
      State& state = data_[data];
      const bool repeated = std::exchange(state.last_task, task) == task;
      state.mode = repeated ? sluice::detail::merged(state.mode, access.mode) : access.mode;
      if (!repeated) listed_.push_back(data);
    }
    std::size_t room_bytes = program_.workspace_bytes[task];
    for (const Index data : listed_) {
      add_use(task, data);
      room_bytes = std::min(room_bytes + footprint(program_.size_bytes[data]), SIZE_MAX / 2);
    }
    program_.uses.end_row();
    program_.predecessors.end_row_as_set();
    return room_bytes;
  }

  void mark_results() {
    for (Index data = 0; data < data_.size(); ++data) {
      program_.values[data_[data].value].is_result = !graph_.data[data].temporary;
    }
  }

 private:
  struct State {
    Index value = none;
    Index last_task = none;
    Mode mode = Mode::read;
    Dependencies<Index> dependencies;
  };

  void add_use(Index task, Index data) {
    State& state = data_[data];
    const Datum& datum = graph_.data[data];
    if (reads(state.mode) && datum.temporary && !state.dependencies.writer() && !program_.is_window) {
      refuse_task(graph_, task, Code::no_value,
                  fmt::format("reads the temporary '{}', which was never written", datum.name),
                  {.datum = datum.name});
    }
    state.dependencies.for_each_predecessor(writes(state.mode),
                                            [&](Index earlier) { program_.predecessors.add(earlier); });
    state.dependencies.add(task, writes(state.mode));
    const Index before = reads(state.mode) ? state.value : none;
    if (writes(state.mode)) {
      state.value = static_cast<Index>(program_.values.size());
      program_.values.push_back({data, task});
    }
    program_.uses.add({data, before, state.value});
  }

  const Graph& graph_;
  Program& program_;
  std::vector<State> data_;
  std::vector<Index> listed_;
};

}  // namespace

Program::Program(const Graph& graph, Machine target, Extent extent)
    : machine(std::move(target)),
      repeats(extent == Extent::one_round || extent == Extent::window_on_loop),
      is_window(detail::is_window(extent)),
      residents(host()) {
  check_frees(graph, repeats).check();
  std::size_t items = graph.data.size() + graph.tasks.size();
  for (const Task& task : graph.tasks) items += task.accesses.size();
  if (items >= none / 2) {
    throw Error(Code::invalid_argument, "the graph has over 2^31 data, tasks and accesses");
  }
  if (!(machine.link_bytes_per_second > 0)) {
    throw Error(Code::invalid_argument, "the link's rate must be positive");
  }
  for (std::size_t& capacity : machine.capacity_bytes) capacity -= capacity % alignment_bytes;
  for (const Datum& datum : graph.data) {
    if (datum.size_bytes > largest_size_bytes) {
      throw Error(Code::invalid_argument, fmt::format("'{}' is larger than any memory", datum.name),
                  {.datum = datum.name});
    }
    size_bytes.push_back(datum.size_bytes);
  }
  std::size_t largest_workspace_bytes = 0;
  for (Index task = 0; task < graph.tasks.size(); ++task) {
    if (graph.tasks[task].workspace_bytes > largest_size_bytes) {
      refuse_task(graph, task, Code::invalid_argument, "has a workspace that is larger than any memory");
    }
    workspace_bytes.push_back(footprint(graph.tasks[task].workspace_bytes));
    largest_workspace_bytes = std::max(largest_workspace_bytes, workspace_bytes.back());
  }
  data_fit =
      host() > 0 && all_fit(size_bytes, largest_workspace_bytes, std::ranges::min(machine.capacity_bytes));

  Tracer tracer(graph, *this);
  for (Index task = 0; task < graph.tasks.size(); ++task) {
    if (graph.tasks[task].cost.count() < 0) {
      refuse_task(graph, task, Code::invalid_argument, "has a negative cost");
    }
    required_place.push_back(choose_place(graph, task, tracer.add(task), *this));
    seconds.push_back(std::chrono::duration<double>(graph.tasks[task].cost).count());
    has_costs = has_costs || (seconds.back() > 0 && required_place.back() != host());
  }
  for (Index task = 0; task < tasks() && !has_costs && host() > 1; ++task) {
    seconds[task] =
        std::max(seconds[task], static_cast<double>(largest_bytes(task)) / machine.link_bytes_per_second);
  }
  tracer.mark_results();
  successors = predecessors.transposed(tasks());
}

std::string describe(const Graph& graph, TaskId task) {
  const std::string& name = graph[task].name;
  return name.empty() ? fmt::format("task {}", static_cast<Index>(task)) : fmt::format("task '{}'", name);
}

void refuse_task(const Graph& graph, Index task, Code code, std::string_view problem,
                 Error::Subject subject) {
  subject.task = graph.tasks[task].name;
  throw TaskError(
      Error(code, fmt::format("{} {}", describe(graph, TaskId{task}), problem), std::move(subject)),
      TaskId{task});
}

void refuse_unknown_datum(const Graph& graph, Index task) {
  refuse_task(graph, task, Code::invalid_argument, "uses a datum that is not in the graph");
}

Status check_plan(const Graph& graph, const Plan& plan) {
  const auto mismatch = [](std::string_view how) {
    return Error(Code::invalid_argument, fmt::format("the plan does not match the graph: {}", how));
  };
  if (plan.steps.size() != graph.tasks.size()) return mismatch("their numbers of tasks differ");
  std::vector<bool> seen(graph.tasks.size());
  const auto in_graph = [&](DataId data) { return static_cast<std::size_t>(data) < graph.data.size(); };
  for (Index index = 0; index < plan.steps.size(); ++index) {
    const Step& step = plan.steps[index];
    const auto task = static_cast<std::size_t>(step.task);
    if (task >= seen.size() || seen[task]) {
      return mismatch(fmt::format("step {} has an unknown or repeated task", index));
    }
    seen[task] = true;
    const auto same = [&](const PlannedFlow& flow, const Access& access) {
      return flow.data == access.data && flow.mode == access.mode && in_graph(flow.data);
    };
    const auto is_earlier = [&](Index other) { return other < index; };
    const auto is_sound = [&](const Prefetch& each) {
      return in_graph(each.data) && each.after.value_or(0) < seen.size();
    };
    if (!std::ranges::equal(step.flows, graph.tasks[task].accesses, same)) {
      return mismatch(describe(graph, step.task) + " has other accesses");
    }
    if (!std::ranges::all_of(step.predecessors, is_earlier) ||
        !std::ranges::all_of(step.prefetches, is_sound)) {
      return mismatch(fmt::format("step {} refers to a later step or an unknown datum", index));
    }
  }
  return check_frees(graph, plan.repeats);
}

}  // namespace sluice::graph::detail
