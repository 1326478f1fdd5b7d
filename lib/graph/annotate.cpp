#include "graph/annotate.hpp"

#include <algorithm>
#include <deque>

namespace sluice::graph::detail {
namespace {

// The rest of the reserve is left to the tasks that are queued ahead.
constexpr double prefetch_share = 0.25;

class Annotator {
 public:
  Annotator(const Graph& graph, const Program& program, const Schedule& schedule, Policy policy,
            double reserve)
      : graph_(graph),
        program_(program),
        schedule_(schedule),
        reserve_(reserve),
        forecast_(forecast(program, schedule, policy, reserve)),
        plan_{policy, {}, forecast_.prediction},
        step_of_(program.tasks()),
        data_(program.size_bytes.size()),
        lookbehind_(program.host()) {}

  Plan run() && {
    plan_.repeats = program_.repeats;
    plan_.steps.reserve(program_.tasks());
    for (const Index task : schedule_.order) add_step(task);
    return std::move(plan_);
  }

 private:
  struct DataState {
    const Use* use = nullptr;    // The latest.
    std::vector<Index> readers;  // Steps that have read the current value.
  };
  // A device's latest steps, back to the earliest from which a prefetch would still fit.
  struct Lookbehind {
    std::deque<std::pair<Index, std::size_t>> steps;  // With the bytes that each brings in.
    std::size_t bytes = 0;
  };

  [[nodiscard]] const Future& future(const Use& use) const {
    return forecast_.futures[program_.uses.index_of(use)];
  }

  void add_step(Index task) {
    const auto index = step_of_[task] = static_cast<Index>(plan_.steps.size());
    const Index place = schedule_.place[task];
    const bool on_device = place != program_.host();
    const bool hinted = gives_hints(plan_.policy);
    Step step{TaskId{task}, on_device ? Place::device(place) : Place{}, forecast_.position[task]};
    for (const Index earlier : program_.predecessors[task]) step.predecessors.push_back(step_of_[earlier]);
    if (on_device && reserve_ > 0) add_prefetches(task, index);

    for (const Use& use : program_.uses[task]) {
      DataState& data = data_[use.data];
      data.use = &use;
      // The reader that discards a value must be the last.
      if (hinted && future(use).dead && !use.writes()) {
        step.predecessors.insert(step.predecessors.end(), data.readers.begin(), data.readers.end());
      }
      if (use.writes()) {
        data.readers.clear();
      } else {
        data.readers.push_back(index);
      }
    }
    std::ranges::sort(step.predecessors);
    step.predecessors.erase(std::unique(step.predecessors.begin(), step.predecessors.end()),
                            step.predecessors.end());

    step.flows.reserve(graph_.tasks[task].accesses.size());
    for (const Access& access : graph_.tasks[task].accesses) {
      PlannedFlow& flow = step.flows.emplace_back(PlannedFlow{access.data, access.mode});
      if (!hinted) continue;
      const Future& later = future(*data_[static_cast<Index>(access.data)].use);
      flow.push_out = later.push_out;
      flow.discard_after = later.dead;
      const bool is_last = later.next_position == none || (later.evicted && reserve_ > 0);
      if (on_device) flow.next_use = is_last ? never : later.next_position;
    }
    plan_.steps.push_back(std::move(step));
  }

  void add_prefetches(Index task, Index index) {
    const Index device = schedule_.place[task];
    const double room_bytes =
        prefetch_share * reserve_ * static_cast<double>(program_.machine.capacity_bytes[device]);
    Lookbehind& behind = lookbehind_[device];
    std::size_t new_bytes = 0;
    for (const Use& use : program_.uses[task]) {
      if (future(use).loaded || use.before == none) new_bytes += footprint(program_.size_bytes[use.data]);
    }
    behind.bytes += new_bytes;
    while (!behind.steps.empty() && static_cast<double>(behind.bytes) > room_bytes) {
      behind.bytes -= behind.steps.front().second;
      behind.steps.pop_front();
    }
    for (const Use& use : program_.uses[task]) {
      if (!future(use).loaded) continue;
      // It cannot come before the value is made, nor before the datum's latest use, which would undo the
      // hint.
      const DataState& data = data_[use.data];
      const Index producer = program_.producer_for(use);
      const std::optional<Index> made = producer == none ? std::nullopt : std::optional(step_of_[producer]);
      const Index earliest = data.readers.empty() ? made.value_or(0) : data.readers.back();
      const auto from =
          std::ranges::lower_bound(behind.steps, earliest, {}, [](const auto& each) { return each.first; });
      if (from == behind.steps.end() || std::next(from) == behind.steps.end()) continue;
      plan_.steps[from->first].prefetches.push_back({DataId{use.data}, forecast_.position[task], made});
    }
    behind.steps.emplace_back(index, new_bytes);
  }

  const Graph& graph_;
  const Program& program_;
  const Schedule& schedule_;
  const double reserve_;
  const Forecast forecast_;
  Plan plan_;
  std::vector<Index> step_of_;
  std::vector<DataState> data_;
  std::vector<Lookbehind> lookbehind_;
};

}  // namespace

Plan annotate(const Graph& graph, const Program& program, const Schedule& schedule, Policy policy,
              double reserve) {
  return Annotator(graph, program, schedule, policy, reserve).run();
}

}  // namespace sluice::graph::detail
