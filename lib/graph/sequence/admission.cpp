#include "graph/sequence/admission.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "graph/phases.hpp"
#include "graph/program.hpp"
#include "support/objections.hpp"

namespace sluice::graph::detail {
namespace {

const char* objection_to(const Flow& flow, const Data& data, const std::unordered_set<Data>& sums) noexcept {
  if (flow.mode() == Mode::add && !data.has_reduction()) return sluice::detail::adds_with_no_reduction;
  if (flow.mode() == Mode::add && (flow.pushes_out() || flow.discards())) {
    return sluice::detail::adds_with_command;
  }
  if (flow.mode() != Mode::add && sums.contains(data)) return sluice::detail::adds_and_more;
  if (const std::optional<std::size_t> size_bytes = flow.new_size_bytes()) {
    if (is_shared(flow.mode())) return sluice::detail::resizes_without_writing;
    if (!data.is_temporary()) return sluice::detail::resizes_with_home;
    if (data.has_reduction()) return sluice::detail::resizes_with_reduction;
    if (*size_bytes > largest_size_bytes) return sluice::detail::resizes_beyond_memory;
  }
  if (flow.pushes_out() && flow.discards()) return "is both pushed out and discarded";
  if ((writes(flow.mode()) || flow.discards()) && data.is_read_only()) return "is read-only";
  return nullptr;
}

std::size_t granted_bytes(Flows flows, const Handles& handles, const Data& data,
                          std::size_t old_bytes) noexcept {
  std::size_t size_bytes = 0;
  for (std::size_t index = 0; index < flows.size(); ++index) {
    if (handles[index] != data) continue;
    const std::optional<std::size_t> asked_bytes = flows[index].new_size_bytes();
    size_bytes = std::max(
        {size_bytes, asked_bytes.value_or(0), asked_bytes && !reads(flows[index].mode()) ? 0 : old_bytes});
  }
  return size_bytes;
}

// One that overlaps another that is written, or an empty handle.
Data written_twice(Flows flows, const Handles& handles) {
  std::unordered_map<Data, std::vector<Data>> by_whole;
  std::unordered_set<Data> written;
  for (std::size_t index = 0; index < flows.size(); ++index) {
    const Data whole = writes(flows[index].mode()) ? handles[index].whole() : Data();
    if (whole && written.insert(handles[index]).second) by_whole[whole].push_back(handles[index]);
  }
  for (std::size_t index = 0; index < flows.size() && !by_whole.empty(); ++index) {
    if (writes(flows[index].mode()) && by_whole.contains(handles[index])) return handles[index];
  }
  for (const auto& [whole, parts] : by_whole) {
    if (parts.size() == 1) continue;
    std::vector<Box> boxes;
    for (const Data& part : parts) boxes.push_back(part.box());
    if (const std::optional<std::size_t> index = sluice::detail::first_overlap(boxes)) return parts[*index];
  }
  return {};
}

}  // namespace

Error about_task(std::string_view name, const Error& problem) {
  const std::string subject = name.empty() ? "a task" : fmt::format("task '{}'", name);
  return {problem.code(),
          fmt::format("{} {}", subject, problem.what()),
          {std::string(name), problem.datum(), problem.shortage()}};
}

Handles checked_handles(const Context& context, Flows flows, std::string_view task) {
  try {
    static_cast<void>(
        context.missing_bytes(Context::host(), flows));  // It refuses empty and foreign handles.
  } catch (const Error& error) {
    throw about_task(
        task, {error.code(), fmt::format("has a bad flow: {}", error.what()), {.datum = error.datum()}});
  }
  std::unordered_set<Data> sums;
  for (const Flow& flow : flows) {
    if (flow.mode() == Mode::add) sums.insert(flow.data());
  }
  Handles handles;
  for (const Flow& flow : flows) {
    const Data& data = handles.emplace_back(flow.data());
    if (const char* objection = objection_to(flow, data, sums)) {
      const std::string datum = data.name().empty() ? "its datum" : fmt::format("'{}'", data.name());
      throw about_task(task, {Code::invalid_argument,
                              fmt::format("cannot have flow {}: {} {}", handles.size() - 1, datum, objection),
                              {.datum = std::string(data.name())}});
    }
  }
  if (const Data data = written_twice(flows, handles)) {
    throw about_task(task,
                     {Code::invalid_argument,
                      fmt::format("cannot run: '{}' {}", data.name(), sluice::detail::overlaps_in_one_task),
                      {.datum = std::string(data.name())}});
  }
  return handles;
}

std::size_t room_for(Flows flows, const Handles& handles, const Backlog& backlog, bool is_hopeful) {
  constexpr std::size_t few_flows = 16;  // Up to here, comparing every pair is quicker than hashing.
  const bool resizes =
      std::ranges::any_of(flows, [](const Flow& flow) { return flow.new_size_bytes().has_value(); });
  std::unordered_set<Data> seen;
  std::size_t room_bytes = 0;
  for (auto each = handles.begin(); each != handles.end(); ++each) {
    const bool is_new = handles.size() > few_flows ? seen.insert(*each).second
                                                   : std::find(handles.begin(), each, *each) == each;
    if (!is_new) continue;
    std::size_t size_bytes = each->size_bytes();
    if (const std::optional<std::size_t> asked_bytes = backlog.asked_bytes(*each)) {
      size_bytes = is_hopeful ? 0 : *asked_bytes;
    }
    if (resizes) size_bytes = granted_bytes(flows, handles, *each, size_bytes);
    room_bytes = std::min(room_bytes + footprint(size_bytes), SIZE_MAX / 2);
  }
  return room_bytes;
}

}  // namespace sluice::graph::detail
