#include "graph/sequence/devices.hpp"

#include <algorithm>
#include <cmath>

#include "graph/program.hpp"

namespace sluice::graph::detail {

Devices::Devices(const Context& context, const SequenceOptions& options)
    : machine(machine_of(context, options.tenant)) {
  machine.link_bytes_per_second = options.link_bytes_per_second;
  for (Index device = 0; device < machine.capacity_bytes.size(); ++device) {
    is_lost.push_back(!context.health(Place::device(device)));
  }
}

bool Devices::any_is_lost() const noexcept {
  return std::find(is_lost.begin(), is_lost.end(), true) != is_lost.end();
}

// A chain of updates stays on its device. Any other task goes where it could start soonest, if the tasks that
// are there already are like it.
Place first_choice(const Context& context, const Devices& devices, const Backlog& backlog, Lanes& lanes,
                   Flows flows, const Handles& handles, std::chrono::nanoseconds cost) {
  Place best = Place::device(0);
  if (devices.count() == 1) return best;
  std::size_t largest_bytes = 1;
  for (const Data& data : handles) largest_bytes = std::max(largest_bytes, data.size_bytes());
  const double task_as_bytes =
      cost.count() > 0 ? std::chrono::duration<double>(cost).count() * devices.machine.link_bytes_per_second
                       : static_cast<double>(largest_bytes);
  double least_delay = HUGE_VAL;
  for (Index index = 0; index < devices.count(); ++index) {
    if (devices.is_lost[index]) continue;
    const Place device = Place::device(index);
    double delay = task_as_bytes * static_cast<double>(lanes.backlog(device));
    for (std::size_t flow = 0; flow < flows.size(); ++flow) {
      if (!reads(flows[flow].mode())) continue;
      const std::size_t size_bytes = handles[flow].size_bytes();
      const PendingTask* writer = backlog.latest_writer(handles[flow]);
      if (!writer) {
        delay += static_cast<double>(context.missing_bytes(device, {flows[flow]}));
      } else if (writer->place != device) {
        delay += static_cast<double>(size_bytes);
      } else if (writes(flows[flow].mode()) && !is_minor(size_bytes, largest_bytes)) {
        return device;
      }
    }
    if (delay >= least_delay) continue;
    least_delay = delay;
    best = device;
  }
  return best;
}

}  // namespace sluice::graph::detail
