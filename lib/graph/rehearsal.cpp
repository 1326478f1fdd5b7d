#include "graph/rehearsal.hpp"

#include "graph/execute/run.hpp"
#include "graph/lowering.hpp"
#include "sluice/simulator.hpp"

namespace sluice::graph::detail {
namespace {

// Each run has new temporaries, and so new parts.
void renew_handles(Context& context, const Graph& graph, std::vector<Data>& data) {
  for (std::size_t index = 0; index < data.size(); ++index) {
    const Datum& datum = graph.data[index];
    if (datum.temporary && !datum.whole) data[index] = context.temporary(datum.size_bytes);
  }
  for (std::size_t index = 0; index < data.size(); ++index) {
    const Datum& datum = graph.data[index];
    if (datum.whole) data[index] = context.part(data[static_cast<std::size_t>(*datum.whole)], datum.box);
  }
  for (const Task& task : graph.tasks) {
    for (const Access& access : task.accesses) {
      const Data& sum = data[static_cast<std::size_t>(access.data)];
      if (access.mode != Mode::add || sum.has_reduction()) continue;
      context.set_reduction(sum, {empty_body, empty_body, empty_body, empty_body});
    }
  }
}

}  // namespace

bool rehearse(const Graph& graph, const Machine& machine, Plan& plan) try {
  Simulator simulator({.link_bytes_per_second = machine.link_bytes_per_second, .holds_bytes = false});
  Context context({.progress = Progress::poll});
  for (std::size_t device = 0; device < machine.capacity_bytes.size(); ++device) {
    auto backend = simulator.add_device();
    for (std::size_t other = 0; other < device && !machine.linked; ++other) {
      simulator.set_link(device, other, Simulator::Link::none);
    }
    context.add_device(std::move(backend), {.capacity_bytes = machine.capacity_bytes[device]});
  }
  // No byte is ever touched, so the homes need only be distinct.
  std::uintptr_t home = alignment_bytes;
  std::vector<Data> data;
  for (const Datum& datum : graph.data) {
    void* address = reinterpret_cast<void*>(home);  // NOLINT(performance-no-int-to-ptr)
    data.push_back(datum.temporary || datum.whole ? Data{} : context.wrap(address, datum.size_bytes));
    home += datum.size_bytes;
  }
  const auto take_time = [](const Task& task, const Launch& on) {
    if (on.stream().handle) Simulator::launch(on.stream(), task.cost);
  };
  const auto total = [&] {
    Counters sum;
    for (std::uint32_t device = 0; device < context.device_count(); ++device) {
      sum += context.counters(Place::device(device));
    }
    return sum;
  };
  Counters before;
  std::chrono::nanoseconds start{};
  for (std::size_t run = 0; run < runs_in_rehearsal(plan.repeats); ++run) {
    renew_handles(context, graph, data);
    before = total();
    start = simulator.now();
    execute(context, graph, plan, data, {.simulator = &simulator, .leave_results = plan.repeats}, take_time)
        .check();
  }

  const Counters after = total();
  plan.prediction.loaded_bytes = after.loaded_bytes - before.loaded_bytes;
  plan.prediction.stored_bytes = after.stored_bytes - before.stored_bytes;
  plan.prediction.peer_bytes = after.peer_bytes - before.peer_bytes;
  plan.prediction.duration = simulator.now() - start;
  plan.prediction.rehearsed = true;
  return true;
} catch (const Error&) {
  return false;
}

}  // namespace sluice::graph::detail
