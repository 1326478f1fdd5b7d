#include "graph/atoms.hpp"

#include <fmt/format.h>

#include <map>
#include <numeric>
#include <set>
#include <unordered_map>

#include "graph/lowering.hpp"
#include "graph/phases.hpp"
#include "support/objections.hpp"
#include "support/tiling.hpp"

namespace sluice::graph::detail {
namespace {

using sluice::detail::Cuboid;

Box box_of(const Datum& datum) noexcept {
  return datum.whole ? sluice::detail::completed(datum.box) : sluice::detail::range_box(0, datum.size_bytes);
}

using Sets = sluice::detail::Tiling<Index>;

// Each member's box cuts every set that it touches in two. If it is not one that `cuts_all`, it leaves the
// sets within those alone. Returns a number above every set's.
Index cut_into_sets(Sets& sets, const Graph& graph, const std::vector<Index>& members,
                    const std::vector<bool>& cuts_all) {
  Index set_count = 1;
  const auto cut = [&](Index data, Index last_kept) {
    std::unordered_map<Index, Index> inside;
    sets.change(box_of(graph.data[data]), [&](const Cuboid& /*where*/, Index& set) {
      if (set > 0 && set <= last_kept) return;
      const auto [entry, is_new] = inside.try_emplace(set, set_count);
      if (is_new) ++set_count;
      set = entry->second;
    });
  };
  for (const Index data : members) {
    if (cuts_all[data]) cut(data, 0);
  }
  const Index last_kept = set_count - 1;
  for (const Index data : members) {
    if (!cuts_all[data]) cut(data, last_kept);
  }
  return set_count;
}

const char* objection_to_size(const Graph& graph, const Task& task, const NewSize& size, bool has_parts) {
  const auto merged = merged_accesses(task);
  const auto access = std::ranges::find(merged, size.data, &Access::data);
  if (access == merged.end() || is_shared(access->mode)) return sluice::detail::resizes_without_writing;
  if (graph[size.data].whole) return sluice::detail::resizes_with_home;
  if (has_parts) return sluice::detail::resizes_with_parts;
  if (std::ranges::count(task.sizes, size.data, &NewSize::data) > 1) return sluice::detail::resizes_twice;
  return size.size_bytes > largest_size_bytes ? sluice::detail::resizes_beyond_memory : nullptr;
}

// It is next used when any of its atoms is, and a command holds only if it holds for all.
PlannedFlow joined_flow(const Access& access, std::span<const PlannedFlow> atoms) noexcept {
  PlannedFlow flow = atoms.front();
  flow.data = access.data;
  flow.mode = access.mode;
  for (const PlannedFlow& atom : atoms) {
    flow.push_out = std::min(flow.push_out, atom.push_out);
    flow.discard_after &= atom.discard_after;
    if (flow.next_use && atom.next_use) flow.next_use = std::min(*flow.next_use, *atom.next_use);
  }
  if (flow.mode == Mode::add) flow = {.data = flow.data, .mode = flow.mode, .next_use = flow.next_use};
  return flow;
}

// The token knows what becomes of the value, and the datum of its size when that is next needed.
PlannedFlow resized_flow(const Access& access, std::span<const PlannedFlow> pair) noexcept {
  PlannedFlow flow = joined_flow(access, pair.first(1));
  if (pair.back().next_use) flow.next_use = pair.back().next_use;
  return flow;
}

}  // namespace

bool needs_splitting(const Graph& graph) noexcept {
  return std::ranges::any_of(graph.data, [](const Datum& datum) { return datum.whole.has_value(); }) ||
         std::ranges::any_of(graph.tasks, [](const Task& task) { return !task.sizes.empty(); });
}

Status check_parts(const Graph& graph) {
  for (const Datum& datum : graph.data) {
    if (!datum.whole) continue;
    std::optional<std::string> fault;
    if (static_cast<std::size_t>(*datum.whole) >= graph.data.size() || graph[*datum.whole].whole) {
      fault = "needs a whole that is in the graph, and is no part itself";
    } else {
      fault =
          sluice::detail::fault_of(datum.box, std::min(graph[*datum.whole].size_bytes, largest_size_bytes));
    }
    if (!fault && datum.size_bytes != datum.box.size_bytes()) fault = "has another size than its box";
    if (fault) {
      return Error(Code::invalid_argument, fmt::format("the part '{}' {}", datum.name, *fault),
                   {.datum = datum.name});
    }
  }
  return {};
}

std::optional<Atoms> Atoms::by_writes(const Machine& machine) const {
  std::size_t all_bytes = 0;
  for (const std::size_t bytes : machine.capacity_bytes) all_bytes += std::min(bytes, SIZE_MAX - all_bytes);
  if (machine.capacity_bytes.empty() || fits_in(all_bytes)) return std::nullopt;
  Atoms coarse(graph_, Grain::writes);
  if (!coarse.has_slices()) return std::nullopt;
  return coarse;
}

bool Atoms::fits_in(std::size_t bytes) const {
  for (const Datum& datum : split_.data) {
    if (datum.size_bytes > bytes) return false;
    bytes -= datum.size_bytes;
  }
  return true;
}

bool Atoms::leaves_room_on(const Machine& machine) const {
  const std::size_t bytes = std::ranges::min(machine.capacity_bytes) / 4 * 3;
  return std::ranges::all_of(split_.tasks, [&](const Task& task) {
    std::size_t left_bytes = bytes - std::min(bytes, task.workspace_bytes);
    for (const Access& access : merged_accesses(task)) {
      if (split_[access.data].size_bytes >= left_bytes) return false;
      left_bytes -= std::min(left_bytes, footprint(split_[access.data].size_bytes));
    }
    return left_bytes > 0;
  });
}

Atoms::Atoms(const Graph& graph, Grain grain)
    : graph_(graph),
      split_{.data = graph.data},
      atoms_(graph.data.size()),
      latest_(graph.data.size(), none),
      is_gathered_(graph.data.size()),
      has_slices_(graph.data.size()) {
  check_parts(graph).check();
  owner_.resize(graph.data.size());
  std::iota(owner_.begin(), owner_.end(), 0);
  std::vector<bool> is_used(graph.data.size());
  std::vector<bool> cuts_all(graph.data.size(), grain == Grain::accesses);
  for (Index task = 0; task < graph.tasks.size(); ++task) {
    for (const Access& access : graph.tasks[task].accesses) {
      if (static_cast<Index>(access.data) >= is_used.size()) refuse_unknown_datum(graph, task);
      is_used[static_cast<Index>(access.data)] = true;
      if (writes(access.mode)) cuts_all[static_cast<Index>(access.data)] = true;
    }
  }
  std::map<Index, std::vector<Index>> families;
  for (Index data = 0; data < graph.data.size(); ++data) {
    const std::optional<DataId> whole = std::exchange(split_.data[data].whole, std::nullopt);
    if (!whole) continue;
    split_.data[data] = {};
    std::vector<Index>& members = families[static_cast<Index>(*whole)];
    if (is_used[data]) members.push_back(data);
  }
  for (auto& [whole, members] : families) {
    if (is_used[whole]) members.push_back(whole);
    split_whole(whole, members, cuts_all);
  }
  for (Index task = 0; task < graph.tasks.size(); ++task) {
    for (const NewSize& size : graph.tasks[task].sizes) {
      const auto data = static_cast<Index>(size.data);
      if (data >= is_used.size()) refuse_unknown_datum(graph, task);
      if (const char* objection =
              objection_to_size(graph, graph.tasks[task], size, families.contains(data))) {
        const std::string& name = graph.data[data].name;
        refuse_task(graph, task, Code::invalid_argument, fmt::format("cannot run: '{}' {}", name, objection),
                    {.datum = name});
      }
      if (latest_[data] != none) continue;
      latest_[data] = add_datum(data, std::exchange(split_.data[data].size_bytes, 0), data);
      atoms_[data] = {latest_[data]};
    }
  }
  for (Index task = 0; task < graph.tasks.size(); ++task) split_task(task);
}

Index Atoms::add_datum(Index like, std::size_t size_bytes, Index owner) {
  const Datum& model = graph_.data[like];
  owner_.push_back(owner);
  return static_cast<Index>(split_.add_data({size_bytes, model.name, model.temporary}));
}

// An atom's size is rounded down, or the padding of many small ones could make a task seem too large.
void Atoms::split_whole(Index whole, const std::vector<Index>& members, const std::vector<bool>& cuts_all) {
  split_.data[whole].size_bytes = 0;
  if (members.empty()) return;
  sluice::detail::Grid grid;
  for (const Index data : members) grid = grid.fitted_to(box_of(graph_.data[data]));
  Sets sets(std::pmr::new_delete_resource(), grid);
  const Box all = box_of(graph_.data[whole]);
  sets.set(all, 0, [](const Cuboid& /*where*/, Index /*old*/) {});
  std::vector<std::size_t> set_bytes(cut_into_sets(sets, graph_, members, cuts_all));
  sets.for_each(all, [&](const Cuboid& where, Index set) { set_bytes[set] += where.size_bytes(); });

  std::unordered_map<Index, Index> atom_of;
  for (const Index data : members) {
    std::map<Index, std::size_t> bytes_of;
    sets.for_each(box_of(graph_.data[data]),
                  [&](const Cuboid& where, Index set) { bytes_of[set] += where.size_bytes(); });
    for (const auto& [set, size_bytes] : bytes_of) {
      const auto [entry, is_new] = atom_of.try_emplace(set);
      if (is_new) entry->second = add_datum(whole, set_bytes[set] - set_bytes[set] % alignment_bytes, none);
      atoms_[data].push_back(entry->second);
      if (size_bytes < set_bytes[set]) {
        is_gathered_[data] = bytes_of.size() > 1;
        has_slices_[whole] = true;
      }
      Index& owner = owner_[entry->second];
      const std::size_t data_bytes = graph_.data[data].size_bytes;
      if (2 * size_bytes > data_bytes && (owner == none || data_bytes < graph_.data[owner].size_bytes)) {
        owner = data;
      }
    }
  }
}

// An update that shrinks works in the old size, and its result is then taken to be on the host.
void Atoms::split_task(Index task) {
  const Task& original = graph_.tasks[task];
  Task& outline = split_.tasks.emplace_back(outline_of(original));
  const auto add = [&](Index data, Mode mode) { outline.accesses.push_back({DataId{data}, mode}); };
  const auto merged = merged_accesses(original);
  std::unordered_map<Index, Access> resized;
  for (const NewSize& size : original.sizes) {
    const auto data = static_cast<Index>(size.data);
    const Index old = std::exchange(latest_[data], add_datum(data, size.size_bytes, data));
    const bool shrinks = reads(std::ranges::find(merged, size.data, &Access::data)->mode) &&
                         size.size_bytes < split_.data[old].size_bytes;
    if (shrinks) split_.data.back().temporary = false;
    resized.emplace(data, shrinks ? update(DataId{old}) : write(DataId{latest_[data]}));
  }
  for (const Access& access : original.accesses) {
    const auto data = static_cast<Index>(access.data);
    if (latest_[data] != none) {
      add(data, access.mode);
      const auto changed = resized.find(data);
      outline.accesses.push_back(changed == resized.end() ? Access{DataId{latest_[data]}, access.mode}
                                                          : changed->second);
    } else if (atoms_[data].empty()) {
      add(data, access.mode);
    } else {
      for (const Index atom : atoms_[data]) add(atom, mode_on(atom, task, access));
    }
    flow_ends_.add(static_cast<Index>(outline.accesses.size()));
  }
  flow_ends_.end_row();
  // Parts are rounded up and may overlap, so they take more room than their atoms.
  std::size_t lacking_bytes = 0;
  for (const Access& access : merged) {
    const bool is_in_family =
        latest_[static_cast<Index>(access.data)] == none && !atoms_[static_cast<Index>(access.data)].empty();
    if (is_in_family) {
      lacking_bytes = std::min(lacking_bytes + footprint(graph_[access.data].size_bytes), SIZE_MAX / 2);
    }
  }
  for (const Access& access : merged_accesses(outline)) {
    if (uses_.contains(static_cast<Index>(access.data))) {
      lacking_bytes -= std::min(lacking_bytes, split_[access.data].size_bytes);
    }
  }
  // While a task runs on what was gathered for it, the next one's is being gathered.
  for (const Access& access : merged) {
    if (!is_gathered_[static_cast<Index>(access.data)]) continue;
    lacking_bytes = std::min(lacking_bytes + 2 * footprint(graph_[access.data].size_bytes), SIZE_MAX / 2);
  }
  if (outline.workspace_bytes <= largest_size_bytes) {
    outline.workspace_bytes = std::min(outline.workspace_bytes + lacking_bytes, largest_size_bytes);
  }
}

// An add through another part than the last may have another reduction, so it keeps its place.
Mode Atoms::mode_on(Index atom, Index task, const Access& access) {
  Use& latest = uses_[atom];
  const bool is_another = latest.task != none && latest.access.data != access.data;
  const bool clashes = (writes(latest.access.mode) && writes(access.mode)) ||
                       latest.access.mode == Mode::add || access.mode == Mode::add;
  if (is_another && latest.task == task && clashes) {
    const std::string& name = graph_[access.data].name;
    refuse_task(graph_, task, Code::invalid_argument,
                fmt::format("cannot run: '{}' {}", name, sluice::detail::overlaps_in_one_task),
                {.datum = name});
  }
  const bool follows_other_adds = is_another && access.mode == Mode::add && latest.access.mode == Mode::add;
  if (latest.task != task || writes(access.mode)) {
    latest = {task, access, follows_other_adds || (latest.task == task && latest.keeps_place)};
  }
  return latest.keeps_place ? Mode::update : access.mode;
}

std::vector<Index> Atoms::standing_for(const std::vector<Index>& data) const {
  std::set<Index> found(data.begin(), data.end());
  for (const Index each : data) found.insert(atoms_[each].begin(), atoms_[each].end());
  return {found.begin(), found.end()};
}

Plan Atoms::joined(Plan plan) const {
  for (Step& step : plan.steps) {
    const std::vector<PlannedFlow> atoms = std::exchange(step.flows, {});
    auto access = graph_[step.task].accesses.begin();
    Index begin = 0;
    for (const Index end : flow_ends_[static_cast<Index>(step.task)]) {
      const auto own = std::span(atoms).subspan(begin, end - begin);
      const bool is_resized = latest_[static_cast<Index>(access->data)] != none;
      step.flows.push_back(is_resized ? resized_flow(*access, own) : joined_flow(*access, own));
      begin = end;
      ++access;
    }
    std::erase_if(step.prefetches, [&](const Prefetch& each) {
      const auto data = static_cast<Index>(each.data);
      return owner_[data] == none || (data < latest_.size() && latest_[data] != none);
    });
    for (Prefetch& each : step.prefetches) each.data = DataId{owner_[static_cast<Index>(each.data)]};
  }
  if (has_slices()) loosen(plan);
  return plan;
}

// A slice's hint does not reach the piece that it is read from, so the devices choose among those pieces
// themselves. What was gathered goes first, since it can be gathered again with no transfer.
void Atoms::loosen(Plan& plan) const {
  const auto is_sliced = [&](DataId data) { return has_slices_[static_cast<Index>(graph_.whole_of(data))]; };
  plan.planned = false;
  plan.prediction.rehearsed = false;
  for (Step& step : plan.steps) {
    std::erase_if(step.prefetches, [&](const Prefetch& each) { return is_sliced(each.data); });
    for (PlannedFlow& flow : step.flows) {
      if (!is_sliced(flow.data)) continue;
      const bool is_gathered = is_gathered_[static_cast<Index>(flow.data)];
      flow.next_use = flow.next_use && is_gathered ? std::optional(never) : std::nullopt;
      if (flow.push_out == PushOut::for_successor) flow.push_out = PushOut::no;
      flow.discard_after &= graph_[graph_.whole_of(flow.data)].temporary;
    }
  }
}

}  // namespace sluice::graph::detail
