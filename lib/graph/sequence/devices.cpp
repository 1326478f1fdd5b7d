#include "graph/sequence/devices.hpp"

#include <algorithm>
#include <cmath>

#include "graph/program.hpp"

namespace sluice::graph::detail {

Devices::Devices(const Context& context, const SequenceOptions& options)
    : epoch(context.device_epoch()), machine(machine_of(context, options.tenant)) {
  machine.link_bytes_per_second = options.link_bytes_per_second;
  for (Index device = 0; device < machine.capacity_bytes.size(); ++device) {
    is_lost.push_back(!context.health(Place::device(device)));
  }
}

bool Devices::any_is_lost() const noexcept {
  return std::find(is_lost.begin(), is_lost.end(), true) != is_lost.end();
}

// With none left, a task that needs a device is given one all the same, and so learns what became of it.
Result<std::optional<Place>> Devices::required_place(const TaskNeeds& needs) const {
  if (needs.place || !any_is_lost()) return required_place_of(needs, machine.capacity_bytes);
  std::vector<Index> healthy;
  std::vector<std::size_t> capacities;
  for (Index device = 0; device < count(); ++device) {
    if (is_lost[device]) continue;
    healthy.push_back(device);
    capacities.push_back(machine.capacity_bytes[device]);
  }
  if (healthy.empty() && !needs.has_host_body) return required_place_of(needs, machine.capacity_bytes);
  Result<std::optional<Place>> place = required_place_of(needs, capacities);
  if (place && place.value().value_or(Place{}) != Place{}) {
    place.value() = Place::device(healthy[place.value()->index()]);
  }
  return place;
}

// A task goes to the device that has its output. Any other task goes where it could start soonest, if the
// tasks that are there already are like it.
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
      const Data& data = handles[flow];
      const Mode mode = flows[flow].mode();
      if (mode == Mode::add) continue;  // Any place has a partial of its own.
      const PendingTask* writer = backlog.latest_writer(data);
      const bool is_here =
          writer ? writer->place == device : context.missing_bytes(device, {sluice::read(data)}) == 0;
      if (is_here && writes(mode) && !is_minor(data.size_bytes(), largest_bytes)) return device;
      if (!is_here && reads(mode)) delay += static_cast<double>(data.size_bytes());
    }
    if (delay >= least_delay) continue;
    least_delay = delay;
    best = device;
  }
  return best;
}

// Every task goes to the back of its lane in turn, which keeps the lanes in order.
void leave_lost_devices(const Devices& devices, Backlog& backlog, Lanes& lanes) noexcept {
  if (!devices.any_is_lost()) return;
  Index heir = 0;
  for (PendingTask& task : backlog.unrequested()) {
    if (task.state != Job::State::queued) continue;
    lanes.remove(task);
    for (Index tried = 0; tried < devices.count() && !task.is_bound && devices.is_lost[task.place.index()];
         ++tried) {
      task.place = Place::device(heir++ % devices.count());
      task.step = none;
    }
    lanes.push_back(task);
  }
}

}  // namespace sluice::graph::detail
