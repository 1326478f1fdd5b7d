#include "graph/sequence/backlog.hpp"

#include <algorithm>
#include <unordered_set>

#include "graph/phases.hpp"

namespace sluice::graph::detail {
namespace {

bool has_gone(const Ref<PendingTask>& ref) noexcept { return !ref.get(); }

auto follower(PendingTask& task) {
  return [&task](const Ref<PendingTask>& ref) {
    PendingTask* earlier = ref.get();
    if (earlier && std::exchange(earlier->latest_follower, task.serial) != task.serial) {
      task.edges.emplace_back(*earlier);
    }
  };
}

void note_listed(const PendingTask& task, const PendingFlow& each) noexcept {
  const bool is_plain = !each.flow.discards() && !(task.is_hold && each.changes_value());
  const Mode mode = is_plain ? each.flow.mode() : Mode::update;
  TrackedDatum& datum = *each.datum;
  const bool is_repeat = std::exchange(datum.latest_lister, task.serial) == task.serial;
  datum.listed_as = is_repeat ? sluice::detail::merged(datum.listed_as, mode) : mode;
}

}  // namespace

PendingTask& Backlog::add(Flows flows, Handles& handles, std::string_view name, bool is_hold) {
  PendingTask& task = take_task();
  task.is_hold = is_hold;
  try {
    task.name = name;
    task.parting.resize(flows.size());
    task.flows.reserve(flows.size());
    for (std::size_t index = 0; index < flows.size(); ++index) {
      Flow flow(handles[index], flows[index].mode());
      if (flows[index].pushes_out()) flow = flow.push_out();
      if (flows[index].discards()) flow = flow.discard_after();
      if (const std::optional<std::size_t> size_bytes = flows[index].new_size_bytes()) {
        flow = flow.resized(*size_bytes);
      }
      TrackedDatum& datum = track(handles[index]);
      note_listed(task, task.flows.emplace_back(PendingFlow{flow, &datum}));
      if (const std::optional<std::size_t> size_bytes = flow.new_size_bytes()) {
        datum.asked_bytes = *size_bytes;
        ++datum.resizers;
        ++resizers_;
      }
      if (datum.flows == 1) relatives_.add(datum);
    }
    find_predecessors(task);
  } catch (...) {
    untrack(task, handles);
    task.serial = 0;
    recycle(task);
    throw;
  }
  for (Edge& edge : task.edges) task.follow(edge);
  for (const PendingFlow& each : task.flows) {
    TrackedDatum& datum = *each.datum;
    if (is_hold && writes(datum.listed_as)) {
      datum.holds.add(Ref(task), false);
      continue;
    }
    datum.dependencies.add(Ref(task), !is_shared(datum.listed_as));
    datum.phase = datum.listed_as;
    if (!is_shared(datum.listed_as)) datum.latest_sole_writer = task.serial;
    task.may_lag |= is_unordered(datum.listed_as);
    if (writes(datum.listed_as)) datum.latest_writer = Ref(task);
  }
  unrequested_.push_back(task);
  return task;
}

PendingTask& Backlog::take_task() {
  PendingTask& task = spare_tasks_.empty() ? tasks_.emplace_back() : spare_tasks_.front();
  task.LooseHook<Unrequested>::unlink();
  task.serial = task.rank = next_serial_++;
  task.state = Job::State::apart;
  task.unreleased = 0;
  task.is_urgent = task.is_out_of_turn = task.was_launched = task.may_lag = false;
  task.step = none;
  task.flows.clear();
  task.edges.clear();
  return task;
}

TrackedDatum& Backlog::track(Data& handle) {
  auto entry = data_.find(handle);
  if (entry == data_.end()) {
    // Afterwards nothing can throw, here or when the record is put back.
    if (spare_data_.empty()) {
      if (spare_data_.capacity() <= data_.size()) {
        spare_data_.reserve(2 * data_.size() + 1);
        data_.reserve(spare_data_.capacity() + 1);
      }
      spare_data_.push_back(data_.extract(data_.try_emplace({}).first));
    }
    spare_data_.back().key() = std::move(handle);
    entry = data_.insert(std::move(spare_data_.back())).position;
    spare_data_.pop_back();
    entry->second.handle = &entry->first;
    entry->second.serial = next_serial_;
    entry->second.latest_sole_writer = 0;
    entry->second.room_bytes = footprint(entry->first.size_bytes());
    room_bytes_ += entry->second.room_bytes;
  }
  ++entry->second.flows;
  return entry->second;
}

// It stays if the task that it was made for is refused, which orders a little more than is needed.
void Backlog::add_junction(TrackedDatum& datum) {
  PendingTask& junction = take_task();
  try {
    datum.dependencies.for_each_predecessor(true, follower(junction));
  } catch (...) {
    junction.serial = 0;
    recycle(junction);
    throw;
  }
  datum.dependencies.add(Ref(junction), true);
  datum.phase = Mode::update;
  junction.state = Job::State::junction;
  for (Edge& edge : junction.edges) junction.follow(edge);
  if (!junction.edges.empty()) return;
  junction.serial = 0;
  recycle(junction);
}

void Backlog::find_predecessors(PendingTask& task) {
  for (const PendingFlow& each : task.flows) {
    if (needs_junction(each.datum->phase, each.datum->listed_as)) add_junction(*each.datum);
  }
  const auto follow = follower(task);
  for (const PendingFlow& each : task.flows) {
    TrackedDatum& datum = *each.datum;
    datum.dependencies.reserve(has_gone);
    datum.dependencies.for_each_predecessor(!is_shared(datum.listed_as), follow);
    if (task.is_hold) datum.holds.reserve(has_gone);
    datum.holds.for_each_predecessor(true, follow);
    if (!relatives_.empty()) follow_relatives(task, datum);
  }
}

// The datum's own latest writer stands for all that came before it.
void Backlog::follow_relatives(PendingTask& task, const TrackedDatum& datum) {
  std::vector<const TrackedDatum*> others = relatives_.parts_overlapping(datum);
  if (datum.clan) {
    if (const auto whole = data_.find(*datum.clan->whole); whole != data_.end()) {
      others.push_back(&whole->second);
    }
  }
  const auto follow = follower(task);
  for (const TrackedDatum* other : others) {
    other->holds.for_each_predecessor(true, follow);
    other->dependencies.for_each_predecessor(false, follow);
    // Adds into different parts may have different reductions.
    const bool is_free = datum.listed_as == Mode::read || datum.listed_as == Mode::commute;
    if (is_free && other->phase == datum.listed_as) continue;
    const auto& readers = other->dependencies.readers();
    const auto is_covered = [&](const Ref<PendingTask>& reader) {
      return reader.get() && reader.get()->serial < datum.latest_sole_writer;
    };
    std::for_each(std::find_if(readers.rbegin(), readers.rend(), is_covered).base(), readers.end(), follow);
  }
}

Handles Backlog::release(PendingTask& task) noexcept {
  task.serial = 0;
  task.LooseHook<Unrequested>::unlink();
  task.edges.clear();
  Handles parting = std::move(task.parting);
  untrack(task, parting);
  return parting;
}

// The flows are undone last first, so a handle goes back to the flow that brought it.
void Backlog::untrack(PendingTask& task, Handles& parting) noexcept {
  for (std::size_t index = task.flows.size(); index-- > 0;) {
    TrackedDatum& datum = *task.flows[index].datum;
    if (task.flows[index].flow.new_size_bytes()) {
      --datum.resizers;
      --resizers_;
    }
    if (--datum.flows > 0) continue;
    room_bytes_ -= datum.room_bytes;
    relatives_.remove(datum);
    datum.serial = 0;
    datum.dependencies.clear();
    datum.holds.clear();
    datum.phase.reset();
    parting[index] = std::move(spare_data_.emplace_back(data_.extract(*datum.handle)).key());
  }
}

std::optional<std::size_t> Backlog::asked_bytes(const Data& data) const {
  const auto entry = resizers_ > 0 ? data_.find(data) : data_.end();
  if (entry == data_.end() || entry->second.resizers == 0) return std::nullopt;
  return entry->second.asked_bytes;
}

const PendingTask* Backlog::latest_writer(const Data& data) const {
  const auto entry = data_.find(data);
  if (entry == data_.end()) return nullptr;
  const std::optional<Ref<PendingTask>>& writer = entry->second.latest_writer;
  return writer ? writer->get() : nullptr;
}

std::vector<Job*> laggards_behind(PendingTask& task) {
  std::vector<Job*> found = {&task};
  std::unordered_set<const Job*> seen;
  for (std::size_t index = 0; index < found.size(); ++index) {
    for (const Edge& edge : static_cast<PendingTask*>(found[index])->edges) {
      const Job* earlier = edge.earlier;
      if (!earlier || earlier->is_urgent || earlier->state == Job::State::requested) continue;
      if (seen.insert(earlier).second) found.push_back(edge.earlier);
    }
  }
  std::ranges::sort(found, {}, &Job::rank);
  return found;
}

}  // namespace sluice::graph::detail
