#include "graph/sequence/admission.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <unordered_set>

#include "support/objections.hpp"

namespace sluice::graph::detail {
namespace {

const char* objection_to(const Flow& flow, const Data& data, const std::unordered_set<Data>& sums) noexcept {
  if (flow.mode() == Mode::add && !data.has_reduction()) return sluice::detail::adds_with_no_reduction;
  if (flow.mode() == Mode::add && (flow.pushes_out() || flow.discards())) {
    return sluice::detail::adds_with_command;
  }
  if (flow.mode() != Mode::add && sums.contains(data)) return sluice::detail::adds_and_more;
  if (flow.pushes_out() && flow.discards()) return "is both pushed out and discarded";
  if ((writes(flow.mode()) || flow.discards()) && data.is_read_only()) return "is read-only";
  return nullptr;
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
  return handles;
}

std::size_t room_for(const Handles& handles) {
  constexpr std::size_t few_flows = 16;  // Up to here, comparing every pair is quicker than hashing.
  std::unordered_set<Data> seen;
  std::size_t room_bytes = 0;
  for (auto each = handles.begin(); each != handles.end(); ++each) {
    const bool is_new = handles.size() > few_flows ? seen.insert(*each).second
                                                   : std::find(handles.begin(), each, *each) == each;
    if (is_new) room_bytes = std::min(room_bytes + footprint(each->size_bytes()), SIZE_MAX / 2);
  }
  return room_bytes;
}

}  // namespace sluice::graph::detail
