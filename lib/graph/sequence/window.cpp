#include "graph/sequence/window.hpp"

#include <algorithm>

#include "graph/lowering.hpp"

namespace sluice::graph::detail {
namespace {

bool has_commands(const PendingTask& task) noexcept {
  return std::ranges::any_of(
      task.flows, [](const PendingFlow& each) { return each.flow.pushes_out() || each.flow.discards(); });
}

}  // namespace

Window::Window(const Context& context, const Devices& devices, Backlog& backlog, const Window* previous)
    : machine_(devices.machine), end_rank_(backlog.next_rank()) {
  const bool keeps_places = devices.any_is_lost();  // The compiler would deal tasks to a lost device.
  for (PendingTask& task : backlog.unrequested()) record(task, keeps_places || task.is_bound);
  record_wholes();

  outset_.residents.resize(devices.count());
  for (Index data = 0; data < data_.size(); ++data) {
    const Data& handle = *data_[data].get()->handle;
    size_by_hash_.emplace(std::hash<Data>{}(handle), handle.size_bytes());
    for (Index device = 0; device < devices.count(); ++device) {
      if (context.missing_bytes(Place::device(device), {sluice::read(handle)}) == 0) {
        outset_.residents[device].push_back(data);
      }
    }
  }
  outset_.is_in_loop = previous && previous->is_repeated_by(*this);
}

// A solver that waits at each iteration shows only one at a time. But if a window has run out, and the next
// has nearly all of its data again, the one after that probably will too.
bool Window::is_repeated_by(const Window& next) const {
  constexpr double nearly_all = 0.8;
  double all_bytes = 0;
  double shared_bytes = 0;
  for (const auto& [hash, size_bytes] : size_by_hash_) {
    all_bytes += static_cast<double>(size_bytes);
    if (next.size_by_hash_.contains(hash)) shared_bytes += static_cast<double>(size_bytes);
  }
  const auto left =
      std::ranges::count_if(tasks_, [](const Ref<PendingTask>& task) { return task.get() != nullptr; });
  const bool has_run_out = static_cast<double>(left) < 0.05 * static_cast<double>(tasks_.size());
  return has_run_out && shared_bytes >= nearly_all * all_bytes;
}

void Window::record(PendingTask& task, bool is_bound) {
  tasks_.emplace_back(task);
  outset_.places.push_back(task.place);
  outset_.is_urgent.push_back(task.is_urgent);
  Task& recorded =
      graph_.tasks.emplace_back(Task{.cost = task.cost, .workspace_bytes = task.workspace_bytes});
  (task.place.is_host() ? recorded.host_body : recorded.device_body) = empty_body;
  if (is_bound) recorded.place = task.place;
  recorded.accesses.reserve(task.flows.size());
  for (const PendingFlow& each : task.flows) {
    TrackedDatum& datum = *each.datum;
    if (datum.id_in_window >= data_.size() || data_[datum.id_in_window].get() != &datum) {
      datum.id_in_window = static_cast<Index>(data_.size());
      data_.emplace_back(datum);
      graph_.add_data(
          {.size_bytes = datum.handle->size_bytes(), .temporary = datum.handle->is_last_handle()});
    }
    // A hold may give up, so the value that it was to overwrite is not dead.
    Mode mode = each.flow.mode();
    if (task.is_hold ? each.changes_value() : each.flow.discards() && reads(mode)) mode = Mode::update;
    recorded.accesses.push_back({DataId{datum.id_in_window}, mode});
    const std::optional<std::size_t> size_bytes = each.flow.new_size_bytes();
    if (size_bytes && std::ranges::count(recorded.sizes, DataId{datum.id_in_window}, &NewSize::data) == 0) {
      recorded.sizes.push_back({DataId{datum.id_in_window}, *size_bytes});
    }
  }
}

// A whole that no task names comes after all the data that are tracked.
void Window::record_wholes() {
  const auto is_part = [](const Ref<TrackedDatum>& each) { return each.get()->clan != nullptr; };
  if (std::ranges::none_of(data_, is_part)) return;
  std::unordered_map<Data, DataId> ids;
  for (Index data = 0; data < data_.size(); ++data) ids.emplace(*data_[data].get()->handle, DataId{data});
  for (Index data = 0; data < data_.size(); ++data) {
    const TrackedDatum& part = *data_[data].get();
    if (!part.clan) continue;
    const auto [whole, is_new] = ids.try_emplace(*part.clan->whole);
    if (is_new) whole->second = graph_.add_data({part.clan->whole->size_bytes()});
    graph_.data[data].whole = whole->second;
    graph_.data[data].box = part.box;
  }
}

void Window::compile(const Context& context, Policy policy) {
  plan_ = compile_window(graph_, machine_, outset_, policy);
  routing_ = route(context, graph_, plan_, true);
  for (Index device = 0; device < machine_.capacity_bytes.size(); ++device) {
    starts_.push_back({.position = context.usage(Place::device(device)).next_position});
  }
  find_reminders();
  graph_ = {};
  outset_ = {};
}

void Window::find_reminders() {
  for (Index device = 0; device < starts_.size(); ++device) {
    std::vector<bool> is_due(data_.size());
    for (const Index data : outset_.residents[device]) is_due[data] = true;
    for (const Step& step : plan_.steps) {
      const bool is_here = step.place == Place::device(device);
      for (const PlannedFlow& flow : step.flows) {
        const auto data = static_cast<Index>(flow.data);
        if (is_due[data] && is_here && reads(flow.mode) && flow.mode != Mode::add && flow.next_use) {
          starts_[device].reminders.push_back({flow.data, step.position});
        }
        if (is_here || writes(flow.mode)) is_due[data] = false;
      }
    }
  }
}

void Window::impose(Backlog& backlog, Lanes& lanes) noexcept {
  for (Index device = 0; device < starts_.size(); ++device) {
    starts_[device].position += lanes.waiting(Place::device(device));
  }
  for (auto step = static_cast<Index>(plan_.steps.size()); step-- > 0;) {
    PendingTask* task = task_at(step);
    if (!task || task->state == Job::State::requested) continue;
    task->rank = first_rank() + step;
    task->step = step;
    task->is_out_of_turn = false;
    task->LooseHook<Unrequested>::unlink();
    backlog.unrequested().push_front(*task);
    if (task->state != Job::State::queued) continue;
    lanes.remove(*task);
    task->place = plan_.steps[step].place;
    lanes.push_front(*task);
  }
}

void Window::annotate(const PendingTask& task, Submission& submission) {
  const Step& step = plan_.steps[task.step];
  DeviceStart* start = task.place.is_host() ? nullptr : &starts_[task.place.index()];
  // Its next uses would overlook the tasks that it has passed.
  const bool is_hinted = start && !task.is_out_of_turn;
  const bool takes_commands = !has_commands(task);
  const auto has_released = [&](Index earlier) { return !task_at(earlier); };
  for (std::size_t index = 0; index < step.flows.size(); ++index) {
    Flow& flow = submission.flows[index];
    if (is_hinted) flow = with_next_use(flow, step.flows[index], start->position);
    if (!takes_commands) continue;
    if (routing_.push_outs[task.step][index] != 0) flow = flow.push_out();
    // The plan counts the value's other readers among the predecessors, but nothing has made them go first.
    // Nor need it know of all the updates that commute with this one.
    if (step.flows[index].discard_after && flow.mode() != Mode::commute &&
        !task.flows[index].datum->handle->is_read_only() &&
        std::ranges::all_of(step.predecessors, has_released)) {
      flow = flow.discard_after();
    }
  }
  if (!is_hinted) return;
  submission.options.position = counted_from(start->position, step.position);
  submission.options.planned = plan_.planned;
  for (const Prefetch& each : std::exchange(start->reminders, {})) {
    if (each.next_use > step.position) add_prefetch(each, start->position, submission.reminders);
  }
  for (const Prefetch& each : step.prefetches) {
    if (!each.after || has_released(*each.after)) add_prefetch(each, start->position, submission.prefetches);
  }
}

void Window::add_prefetch(const Prefetch& prefetch, Position first, std::vector<Fetch>& fetches) const {
  if (const TrackedDatum* datum = data_[static_cast<Index>(prefetch.data)].get()) {
    fetches.emplace_back(Fetch{.next_use = counted_from(first, prefetch.next_use)}).data = *datum->handle;
  }
}

PendingTask* Window::task_at(Index step) const noexcept {
  return tasks_[static_cast<Index>(plan_.steps[step].task)].get();
}

}  // namespace sluice::graph::detail
