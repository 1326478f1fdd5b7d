#include "replay/expectations.hpp"

#include <algorithm>
#include <unordered_map>
#include <utility>

namespace sluice::tools {
namespace {

// Those that only read come first, since they find the old values even of segments that the task writes.
std::vector<Expectations::Touch> touches_of(const graph::Task& task, const Segments& segments) {
  std::vector<Expectations::Touch> merged;
  std::unordered_map<std::size_t, std::size_t> index_of;
  for (std::size_t flow = 0; flow < task.accesses.size(); ++flow) {
    const auto datum = static_cast<std::size_t>(task.accesses[flow].data);
    const Mode mode = task.accesses[flow].mode;
    const auto [known, is_new] = index_of.try_emplace(datum, merged.size());
    if (is_new) merged.push_back({flow, datum, mode, {}});
    if (merged[known->second].mode != mode) merged[known->second].mode = Mode::update;
  }
  std::ranges::stable_partition(merged, [](const Expectations::Touch& each) { return !writes(each.mode); });
  std::vector<Expectations::Touch> touches;
  for (const Expectations::Touch& each : merged) {
    for (const Segments::Use& use : segments.of(task.accesses[each.flow].data)) {
      touches.push_back({each.flow, each.datum, each.mode, use});
    }
  }
  return touches;
}

}  // namespace

Expectations::Expectations(const graph::Graph& graph) : segments_(graph) {
  std::vector<std::size_t> sizes;
  for (std::uint32_t datum = 0; datum < graph.data.size(); ++datum) {
    if (graph.data[datum].whole) continue;
    for (const Segments::Use& use : segments_.of(graph::DataId{datum})) {
      const std::size_t offset = datum + use.column_bytes;
      offsets_ = std::max(offsets_, offset + 1);
      sizes.push_back(use.size_bytes);
      latest_.push_back(states_.size());
      states_.push_back({graph.data[datum].temporary ? Value{} : Value{offset}});
    }
  }
  std::vector<std::optional<Mode>> previous(sizes.size());
  for (const graph::Task& task : graph.tasks) {
    for (Touch& touch : touches_.emplace_back(touches_of(task, segments_))) {
      std::size_t& size_bytes = sizes[touch.use.segment];
      touch.use.size_bytes = size_bytes;
      for (const graph::NewSize& size : task.sizes) {
        if (static_cast<std::size_t>(size.data) == touch.datum) size_bytes = size.size_bytes;
      }
      touch.left_bytes = size_bytes;
      follow(touch, std::exchange(previous[touch.use.segment], touch.mode));
    }
  }
}

void Expectations::follow(Touch& touch, std::optional<Mode> previous) {
  std::size_t& latest = latest_[touch.use.segment];
  const bool joins_a_run = touch.mode == Mode::add || touch.mode == Mode::commute;
  if (joins_a_run && previous != touch.mode) {
    states_.push_back({.base = std::exchange(latest, states_.size())});
  }
  touch.before = latest;
  if (touch.mode == Mode::read) return;
  const std::size_t offset = offsets_++;
  touch.made =
      touch.mode == Mode::add ? Value{.weight = static_cast<std::uint8_t>(1 + offset % 255)} : Value{offset};
  if (touch.mode == Mode::add) states_[latest].value.weight += touch.made.weight;
  if (touch.mode == Mode::commute) ++states_[latest].updates_to_come;
  if (joins_a_run) return;
  latest = states_.size();
  states_.push_back({touch.made});
}

std::optional<Value> Expectations::take_input(const Touch& touch) {
  const std::lock_guard lock(mutex_);
  if (touch.mode != Mode::commute) return resolve(touch.before);
  State& run = states_[touch.before];
  const std::optional<Value> input = run.base ? resolve(*run.base) : run.value;
  run = {.value = touch.made, .updates_to_come = run.updates_to_come - 1};
  return input;
}

std::optional<Value> Expectations::last_value(std::size_t segment) {
  const std::lock_guard lock(mutex_);
  return resolve(latest_[segment]);
}

std::optional<Value> Expectations::resolve(std::size_t state) {
  Value sum;
  for (std::optional<std::size_t> each = state; each; each = states_[*each].base) {
    if (states_[*each].updates_to_come > 0) return std::nullopt;
    sum = {states_[*each].value.offset, static_cast<std::uint8_t>(sum.weight + states_[*each].value.weight)};
  }
  states_[state] = {sum};
  return sum;
}

}  // namespace sluice::tools
