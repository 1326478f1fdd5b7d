#include "replay/verifier.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <numeric>
#include <random>

#include "common/text.hpp"

namespace sluice::tools {
namespace {

constexpr std::size_t scratch_bytes = 4 * MiB;
constexpr std::size_t scratches_per_device = 4;

std::size_t pattern_bytes(const graph::Graph& graph) {
  std::size_t values = graph.data.size();
  for (const graph::Task& task : graph.tasks) values += task.accesses.size();
  std::size_t largest = 0;
  for (const graph::Datum& datum : graph.data) largest = std::max(largest, datum.size_bytes);
  return footprint(largest + values);
}

}  // namespace

Verifier::Verifier(const Trace& trace, const Hardware& hardware, std::size_t devices)
    : trace_(trace),
      hardware_(hardware),
      last_value_(trace.graph.data.size()),
      pattern_(pattern_bytes(trace.graph)),
      scratch_(hardware.kind() == Kind::cuda ? devices * scratches_per_device : 0),
      scratch_pages_(scratch_.size() * scratch_bytes) {
  std::mt19937_64 random(1);  // A failure should repeat.
  std::generate_n(reinterpret_cast<std::uint64_t*>(pattern_.data()), pattern_.size() / sizeof(std::uint64_t),
                  std::ref(random));
  std::iota(last_value_.begin(), last_value_.end(), 0);
  std::size_t values = last_value_.size();
  for (const graph::Task& task : trace.graph.tasks) {
    std::vector<Expectation>& expected = expected_.emplace_back();
    const auto value_of = [&](const graph::Access& access) -> std::size_t& {
      return last_value_[static_cast<std::size_t>(access.data)];
    };
    for (const graph::Access& access : task.accesses) expected.push_back({value_of(access), 0});
    for (std::size_t flow = 0; flow < expected.size(); ++flow) {
      if (writes(task.accesses[flow].mode)) expected[flow].after = value_of(task.accesses[flow]) = values++;
    }
  }
}

void Verifier::pin(Context& context) const {
  // What cannot be pinned is only copied more slowly.
  for (const Pages* pages : {&pattern_, &scratch_pages_}) {
    static_cast<void>(context.pin(pages->data(), pages->size()));
  }
}

const std::byte* Verifier::bytes_of(std::size_t value) const { return pattern_.data() + value; }

void Verifier::fill_first_value(std::size_t datum, std::byte* home) const {
  std::memcpy(home, bytes_of(datum), trace_.graph.data[datum].size_bytes);
}

void Verifier::run(std::size_t task, const Launch& on) {
  const std::vector<graph::Access>& accesses = trace_.graph.tasks[task].accesses;
  for (std::size_t flow = 0; flow < accesses.size(); ++flow) {
    if (reads(accesses[flow].mode)) check_input(task, flow, on);
  }
  for (std::size_t flow = 0; flow < accesses.size(); ++flow) {
    if (!writes(accesses[flow].mode)) continue;
    hardware_.copy(on.stream(), on.data(flow), bytes_of(expected_[task][flow].after),
                   trace_.graph[accesses[flow].data].size_bytes);
  }
}

void Verifier::check_input(std::size_t task, std::size_t flow, const Launch& on) {
  const auto datum = static_cast<std::size_t>(trace_.graph.tasks[task].accesses[flow].data);
  const std::size_t size_bytes = trace_.graph.data[datum].size_bytes;
  const std::size_t value = expected_[task][flow].before;
  const auto* input = on.data<const std::byte>(flow);
  if (hardware_.kind() != Kind::cuda || !on.stream().handle) {
    return hardware_.call(on.stream(), [=, this] { compare(input, value, 0, size_bytes, task, datum); });
  }
  const std::size_t index = scratch_for(on.stream());
  std::byte* scratch = scratch_pages_.data() + index * scratch_bytes;
  const std::lock_guard lock(scratch_[index].mutex);  // Keeps each copy next to its comparison in the stream.
  for (std::size_t offset = 0; offset < size_bytes; offset += scratch_bytes) {
    const std::size_t piece = std::min(scratch_bytes, size_bytes - offset);
    hardware_.copy(on.stream(), scratch, input + offset, piece);
    hardware_.call(on.stream(), [=, this] { compare(scratch, value, offset, piece, task, datum); });
  }
}

std::size_t Verifier::scratch_for(Stream stream) {
  const std::lock_guard lock(mutex_);
  for (std::size_t index = 0; index < scratch_.size(); ++index) {
    if (!scratch_[index].stream.handle) scratch_[index].stream = stream;
    if (scratch_[index].stream == stream) return index;
  }
  throw Error(Code::task_failed, "there are more streams than scratch buffers");
}

void Verifier::check_last_value(std::size_t datum, const std::byte* home) {
  compare(home, last_value_[datum], 0, trace_.graph.data[datum].size_bytes, std::nullopt, datum);
}

void Verifier::compare(const std::byte* found, std::size_t value, std::size_t offset, std::size_t size_bytes,
                       std::optional<std::size_t> task, std::size_t datum) {
  const std::byte* wanted = bytes_of(value) + offset;
  if (size_bytes == 0 || std::memcmp(found, wanted, size_bytes) == 0) return;
  const auto at =
      offset + static_cast<std::size_t>(std::mismatch(found, found + size_bytes, wanted).first - found);
  const std::string who = task ? fmt::format("task {} on line {} read", quote(trace_.graph.tasks[*task].name),
                                             trace_.line_of_task[*task])
                               : "after the last task, the host had";
  const std::lock_guard lock(mutex_);
  if (!complaint_) {
    complaint_ =
        fmt::format("{} a wrong value of {}, from byte {}", who, quote(trace_.graph.data[datum].name), at);
  }
}

std::optional<std::string> Verifier::complaint() {
  const std::lock_guard lock(mutex_);
  return complaint_;
}

}  // namespace sluice::tools
