#include "graph/rehearsal.hpp"

#include "graph/executor.hpp"
#include "sluice/simulator.hpp"

namespace sluice::graph::detail {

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
    data.push_back(datum.temporary ? context.temporary(datum.size_bytes)
                                   : context.wrap(address, datum.size_bytes));
    home += datum.size_bytes;
  }
  const auto take_time = [](const Task& task, const Launch& on) {
    if (on.stream().handle) Simulator::launch(on.stream(), task.cost);
  };
  execute(context, graph, plan, data, {.simulator = &simulator}, take_time).check();

  Counters total;
  for (std::uint32_t device = 0; device < context.device_count(); ++device) {
    total += context.counters(Place::device(device));
  }
  plan.prediction.loaded_bytes = total.loaded_bytes;
  plan.prediction.stored_bytes = total.stored_bytes;
  plan.prediction.peer_bytes = total.peer_bytes;
  plan.prediction.duration = simulator.now();
  return true;
} catch (const Error&) {
  return false;
}

}  // namespace sluice::graph::detail
