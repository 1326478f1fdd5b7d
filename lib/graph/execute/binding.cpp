#include "graph/execute/binding.hpp"

#include <fmt/format.h>

#include <unordered_map>
#include <unordered_set>

#include "graph/atoms.hpp"
#include "support/atlas.hpp"

namespace sluice::graph::detail {
namespace {

[[noreturn]] void refuse_handle(const Graph& graph, std::size_t index, std::string_view problem) {
  const std::string& name = graph.data[index].name;
  throw Error(Code::invalid_argument, fmt::format("datum {} ('{}') {}", index, name, problem),
              {.datum = name});
}

// An earlier run may have left another size, which does not matter if this one begins by giving one.
std::vector<bool> sized_afresh(const Graph& graph) {
  std::vector<bool> is_sized(graph.data.size());
  for (std::size_t index = graph.tasks.size(); index-- > 0;) {
    const Task& task = graph.tasks[index];
    for (const Access& access : task.accesses) is_sized[static_cast<Index>(access.data)] = false;
    for (const NewSize& size : task.sizes) {
      if (static_cast<Index>(size.data) < is_sized.size()) is_sized[static_cast<Index>(size.data)] = true;
    }
  }
  return is_sized;
}

// The plan's dependencies are by index, so they would miss bytes that go by two, unless the graph says so.
void check_apart(const Graph& graph, const std::vector<Data>& bound) {
  if (std::unordered_set<Data>(bound.begin(), bound.end()).size() != bound.size()) {
    throw Error(Code::invalid_argument, "one datum was given for two of the graph's");
  }
  std::unordered_map<Data, std::vector<std::size_t>> strangers;  // By whole.
  for (std::size_t index = 0; index < bound.size(); ++index) {
    const Data whole = bound[index].whole();
    if (whole && !graph.data[index].whole) strangers[whole].push_back(index);
  }
  constexpr std::string_view overlaps =
      "is a part that overlaps another of the data, so the graph must have it as one";
  for (const Data& data : bound) {
    if (const auto family = strangers.find(data); family != strangers.end()) {
      refuse_handle(graph, family->second.front(), overlaps);
    }
  }
  for (const auto& [whole, parts] : strangers) {
    std::vector<Box> boxes;
    for (const std::size_t index : parts) boxes.push_back(bound[index].box());
    if (const std::optional<std::size_t> part = sluice::detail::first_overlap(boxes)) {
      refuse_handle(graph, parts[*part], overlaps);
    }
  }
}

bool is_part_of(const Data& part, const Data& whole, Box box) noexcept {
  const Data root = whole.whole();
  box.offset_bytes += whole.box().offset_bytes;
  return part.whole() == (root ? root : whole) && part.box() == sluice::detail::completed(box);
}

}  // namespace

std::vector<Data> bind(Context& context, const Graph& graph, std::span<const Data> given) {
  if (given.size() != graph.data.size()) {
    throw Error(Code::invalid_argument,
                fmt::format("the graph has {} data, but {} were given", graph.data.size(), given.size()));
  }
  check_parts(graph).check();
  std::vector<Data> bound(given.begin(), given.end());
  const std::vector<bool> is_sized = sized_afresh(graph);
  for (std::size_t index = 0; index < bound.size(); ++index) {
    const Datum& datum = graph.data[index];
    if (datum.whole) continue;
    if (!bound[index] && datum.temporary) bound[index] = context.temporary(datum.size_bytes, datum.name);
    if (!bound[index] || (bound[index].size_bytes() != datum.size_bytes && !is_sized[index])) {
      refuse_handle(graph, index, fmt::format("needs a handle to {} bytes", datum.size_bytes));
    }
  }
  for (std::size_t index = 0; index < bound.size(); ++index) {
    const Datum& datum = graph.data[index];
    if (!datum.whole) continue;
    const Data& whole = bound[static_cast<std::size_t>(*datum.whole)];
    if (!bound[index]) bound[index] = context.part(whole, datum.box, datum.name);
    if (!is_part_of(bound[index], whole, datum.box)) {
      refuse_handle(graph, index, "needs a handle to its box of its whole");
    }
  }
  check_apart(graph, bound);
  for (Index index = 0; index < bound.size(); ++index) {
    // Or its first add would go on from an earlier run.
    if (graph[graph.whole_of(DataId{index})].temporary && bound[index].has_reduction()) {
      context.discard(bound[index]).check();
    }
  }
  return bound;
}

}  // namespace sluice::graph::detail
