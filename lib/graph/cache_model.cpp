#include "graph/cache_model.hpp"

#include <algorithm>
#include <ranges>

namespace sluice::graph::detail {
namespace {

Rows<Index> tasks_by_place(const Program& program, const Schedule& schedule) {
  return Rows<Index>::scattered(program.host() + 1, program.tasks(), [&](auto put) {
    for (const Index task : schedule.order | std::views::reverse) put(schedule.place[task], task);
  });
}

// Walks backwards, noting where each value is still to be read.
void find_commands(const Program& program, const Schedule& schedule, std::vector<Future>& futures) {
  constexpr Index several = none - 1;
  struct Readers {
    Index device = none;
    bool on_host = false;
  };
  std::vector<Readers> readers(program.values.size());
  for (const Index task : schedule.order | std::views::reverse) {
    const Index place = schedule.place[task];
    for (const Use& use : program.uses[task]) {
      Future& future = futures[program.uses.index_of(use)];
      const Readers later = readers[use.after];
      const bool is_result = program.values[use.after].is_result;
      future.dead = !is_result && later.device == none && !later.on_host;
      if (use.writes() && place != program.host()) {
        const std::array successors = {
            Successor{.has_device_body = !later.on_host},
            Successor{.linked = program.machine.linked || later.device == none || later.device == place}};
        if (needs_push_out(successors)) future.push_out = PushOut::for_successor;
        if (is_result) future.push_out = PushOut::final_result;
      }
      if (use.before == none) continue;
      Readers& now = readers[use.before];
      if (place == program.host()) {
        now.on_host = true;
      } else {
        now.device = now.device == none || now.device == place ? place : several;
      }
    }
  }
}

// `tasks` are one device's. `next_reader` is by value, and is all `none` before and after.
void find_next_readers(const Program& program, std::span<const Index> tasks, std::vector<Index>& next_reader,
                       Forecast& forecast) {
  for (const Index task : tasks | std::views::reverse) {
    for (const Use& use : program.uses[task]) {
      forecast.futures[program.uses.index_of(use)].next_position =
          std::exchange(next_reader[use.after], none);
      if (use.before != none) next_reader[use.before] = forecast.position[task];
    }
  }
  // A datum's last value is the next run's first, which has the datum's own index.
  for (const Index task : tasks) {
    for (const Use& use : program.uses[task]) {
      Index& next = forecast.futures[program.uses.index_of(use)].next_position;
      if (program.repeats && next == none && program.values[use.after].is_result &&
          next_reader[use.data] != none) {
        next = static_cast<Index>(tasks.size()) + next_reader[use.data];
      }
    }
  }
  for (const Index task : tasks) {
    for (const Use& use : program.uses[task]) {
      if (use.before != none) next_reader[use.before] = none;
    }
  }
}

class Cache {
 public:
  Cache(const Program& program, Policy policy, Forecast& forecast)
      : program_(program), policy_(policy), forecast_(forecast), entries_(program.size_bytes.size()) {}

  // Returns the peak.
  std::size_t run(std::span<const Index> tasks, std::span<const Index> residents,
                  std::size_t capacity_bytes) {
    if (!residents.empty()) inherit(tasks, residents);
    std::size_t peak_bytes = 0;
    for (const Index task : tasks) {
      for (const Use& use : program_.uses[task]) take(use);
      const std::size_t workspace_bytes = program_.workspace_bytes[task];
      while (used_bytes_ + workspace_bytes > capacity_bytes && !victims_.empty()) evict_best();
      peak_bytes = std::max(peak_bytes, used_bytes_ + workspace_bytes);
      for (const Use& use : program_.uses[task]) leave(use, task);
      if (victims_.size() > 2 * residents_ + 64) forget_outdated();
    }
    for (const Index task : tasks) {
      for (const Use& use : program_.uses[task]) {
        Entry& entry = entries_[use.data];
        if (entry.value != none) drop(use.data, program_.values[entry.value].is_result);
      }
    }
    victims_.clear();
    return peak_bytes;
  }

 private:
  struct Entry {
    Index value = none;
    Index last_use = none;      // `none` while the running task has it.
    Index dirty_from = none;    // The use that wrote it, if the host lacks it.
    bool is_inherited = false;  // It was there at the start, and `last_use` is its first.
  };
  struct Victim {
    Index rank;
    Index use;
    bool operator<(const Victim& other) const noexcept { return rank < other.rank; }
  };

  // The residents that these tasks do not read would be the first to go, so they take no room.
  void inherit(std::span<const Index> tasks, std::span<const Index> residents) {
    std::vector<bool> is_resident(entries_.size());
    for (const Index data : residents) is_resident[data] = true;
    for (const Index task : tasks) {
      for (const Use& use : program_.uses[task]) {
        if (!is_resident[use.data]) continue;
        is_resident[use.data] = false;
        if (use.before != use.data) continue;
        const Index index = program_.uses.index_of(use);
        entries_[use.data] = {.value = use.data, .last_use = index, .is_inherited = true};
        used_bytes_ += footprint(program_.size_bytes[use.data]);
        ++residents_;
        victims_.push_back({forecast_.position[task], index});
      }
    }
    std::make_heap(victims_.begin(), victims_.end());
  }

  void take(const Use& use) {
    Entry& entry = entries_[use.data];
    const std::size_t size_bytes = program_.size_bytes[use.data];
    const Index index = program_.uses.index_of(use);
    if (use.before != none && entry.value != use.before) {
      forecast_.futures[index].loaded = true;
      forecast_.prediction.loaded_bytes += size_bytes;
      entry.dirty_from = none;
    }
    forecast_.futures[index].arrives = entry.value == none || entry.is_inherited;
    if (entry.value == none) {
      used_bytes_ += footprint(size_bytes);
      ++residents_;
    }
    entry = {use.after, none, use.writes() ? index : entry.dirty_from};
  }

  void leave(const Use& use, Index task) {
    const Index index = program_.uses.index_of(use);
    const Future& future = forecast_.futures[index];
    if (future.push_out != PushOut::no) store(use.data);
    if (gives_hints(policy_) && future.next_position == none) return drop(use.data, !future.dead);
    entries_[use.data].last_use = index;
    victims_.push_back(
        {gives_hints(policy_) ? future.next_position : none - forecast_.position[task], index});
    std::push_heap(victims_.begin(), victims_.end());
  }

  [[nodiscard]] bool is_outdated(const Victim& victim) const {
    return entries_[program_.uses.items()[victim.use].data].last_use != victim.use;
  }

  void forget_outdated() {
    std::erase_if(victims_, [&](const Victim& victim) { return is_outdated(victim); });
    std::make_heap(victims_.begin(), victims_.end());
  }

  void evict_best() {
    std::pop_heap(victims_.begin(), victims_.end());
    const Victim victim = victims_.back();
    victims_.pop_back();
    if (is_outdated(victim)) return;
    const Index data = program_.uses.items()[victim.use].data;
    forecast_.futures[victim.use].evicted = !entries_[data].is_inherited;
    drop(data, true);
  }

  void store(Index data) {
    const Index writer = std::exchange(entries_[data].dirty_from, none);
    if (writer == none) return;
    forecast_.futures[writer].stored = true;
    forecast_.prediction.stored_bytes += program_.size_bytes[data];
  }

  void drop(Index data, bool wanted) {
    if (wanted) store(data);
    used_bytes_ -= footprint(program_.size_bytes[data]);
    --residents_;
    entries_[data] = {};
  }

  const Program& program_;
  const Policy policy_;
  Forecast& forecast_;
  std::vector<Entry> entries_;
  std::vector<Victim> victims_;  // A heap, in which entries that a later use has outdated are skipped.
  std::size_t used_bytes_ = 0;
  std::size_t residents_ = 0;
};

}  // namespace

Forecast forecast(const Program& program, const Schedule& schedule, Policy policy, double reserve) {
  Forecast result{std::vector<Future>(program.uses.items().size()), std::vector<Index>(program.tasks()), {}};
  find_commands(program, schedule, result.futures);
  if (!gives_hints(policy)) {
    // Even with no commands, a value that the host reads has to be stored.
    for (Future& future : result.futures) {
      if (future.push_out == PushOut::final_result) future.push_out = PushOut::no;
    }
  }

  const Rows<Index> places = tasks_by_place(program, schedule);
  Cache cache(program, policy, result);
  std::vector<Index> next_reader(program.values.size(), none);
  for (Index place = 0; place <= program.host(); ++place) {
    const std::span<const Index> tasks = places[place];
    for (Index position = 0; position < tasks.size(); ++position) result.position[tasks[position]] = position;
    if (place == program.host()) break;
    find_next_readers(program, tasks, next_reader, result);
    const std::size_t capacity_bytes = program.machine.capacity_bytes[place];
    const auto reserved_bytes = static_cast<std::size_t>(reserve * static_cast<double>(capacity_bytes));
    result.prediction.peak_bytes.push_back(
        cache.run(tasks, program.residents[place], capacity_bytes - reserved_bytes));
  }
  return result;
}

}  // namespace sluice::graph::detail
