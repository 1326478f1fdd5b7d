#include "replay/verifier.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <random>

#include "common/text.hpp"

namespace sluice::tools {
namespace {

constexpr std::size_t piece_bytes = 4 * MiB;
constexpr std::size_t scratch_bytes = 2 * piece_bytes;
constexpr std::size_t scratches_per_device = 4;

std::size_t largest_bytes(const graph::Graph& graph) {
  std::size_t largest = 0;
  for (const graph::Datum& datum : graph.data) largest = std::max(largest, datum.size_bytes);
  for (const graph::Task& task : graph.tasks) {
    largest = std::max(largest, task.workspace_bytes);
    for (const graph::NewSize& size : task.sizes) largest = std::max(largest, size.size_bytes);
  }
  return largest;
}

std::byte* address_of(const Expectations::Touch& touch, const Launch& on) noexcept {
  return on.data<std::byte>(touch.flow) + touch.use.plane * on.plane_pitch_bytes(touch.flow) +
         touch.use.row * on.pitch_bytes(touch.flow) + touch.use.column_bytes;
}

std::byte plus(std::byte a, std::byte b) noexcept {
  return static_cast<std::byte>(std::to_integer<unsigned>(a) + std::to_integer<unsigned>(b));
}

}  // namespace

// The offsets after those of the values are the workspaces'.
Verifier::Verifier(const Trace& trace, const Hardware& hardware, std::size_t devices)
    : trace_(trace),
      hardware_(hardware),
      expected_(trace.graph),
      pattern_(footprint(largest_bytes(trace.graph) + expected_.offsets() + trace.graph.tasks.size())),
      scratch_(has_own_memory(hardware.kind()) ? devices * scratches_per_device : 0),
      scratch_pages_(scratch_.size() * scratch_bytes) {
  std::mt19937_64 random(1);  // A failure should repeat.
  std::generate_n(reinterpret_cast<std::uint64_t*>(pattern_.data()), pattern_.size() / sizeof(std::uint64_t),
                  std::ref(random));
}

void Verifier::pin(Context& context) const {
  // What cannot be pinned is only copied more slowly.
  for (const Pages* pages : {&pattern_, &scratch_pages_}) {
    static_cast<void>(context.pin(pages->data(), pages->size()));
  }
}

void Verifier::fill_first_value(std::size_t datum, std::byte* home) const {
  std::memcpy(home, pattern_.data() + datum, trace_.graph.data[datum].size_bytes);
}

// Runs `work` on each Piece in stream order.
template <class Work>
void Verifier::on_host(Stream stream, const Operands& operands, Work work) {
  auto* first = static_cast<std::byte*>(operands.first);
  const auto* other = static_cast<const std::byte*>(operands.other);
  if (!has_own_memory(hardware_.kind()) || !stream.handle) {
    return hardware_.call(stream,
                          [work, whole = Piece{{first, operands.size_bytes}, other, 0}] { work(whole); });
  }
  const std::size_t index = scratch_for(stream);
  std::byte* scratch = scratch_pages_.data() + index * scratch_bytes;
  const std::lock_guard lock(scratch_[index].mutex);  // Keeps each copy next to its work in the stream.
  for (std::size_t offset = 0; offset < operands.size_bytes; offset += piece_bytes) {
    const std::size_t size_bytes = std::min(piece_bytes, operands.size_bytes - offset);
    hardware_.copy(stream, scratch, first + offset, size_bytes);
    if (other) hardware_.copy(stream, scratch + piece_bytes, other + offset, size_bytes);
    hardware_.call(
        stream, [work, piece = Piece{{scratch, size_bytes}, scratch + piece_bytes, offset}] { work(piece); });
    if (operands.changes_first) hardware_.copy(stream, first + offset, scratch, size_bytes);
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

// The workspace is filled first and checked last, so one that overlaps anything shows.
void Verifier::run(std::size_t task, const Launch& on) {
  const std::size_t workspace_bytes = trace_.graph.tasks[task].workspace_bytes;
  const std::size_t workspace_offset = expected_.offsets() + task;
  if (workspace_bytes > 0) {
    hardware_.copy(on.stream(), on.workspace(), pattern_.data() + workspace_offset, workspace_bytes);
  }
  for (const Expectations::Touch& touch : expected_.touches(task)) {
    const std::size_t needed_bytes = std::max(touch.left_bytes, reads(touch.mode) ? touch.use.size_bytes : 0);
    if (on.size_bytes(touch.flow) < needed_bytes) return complain({task, touch.datum}, "which was too short");
    if (!reads(touch.mode) || touch.mode == Mode::add) continue;
    check(on, address_of(touch, on), touch.use.size_bytes, expected_.take_input(touch), {task, touch.datum});
  }
  for (const Expectations::Touch& touch : expected_.touches(task)) {
    const std::size_t size_bytes = touch.left_bytes;
    if (touch.made.offset) {
      hardware_.copy(on.stream(), address_of(touch, on), pattern_.data() + *touch.made.offset, size_bytes);
    }
    if (touch.mode != Mode::add) continue;
    on_host(on.stream(), {address_of(touch, on), size_bytes, true},
            [this, share = touch.made](const Piece& piece) {
              std::size_t index = piece.offset;
              for (std::byte& each : piece.bytes) each = plus(each, byte_of(share, index++));
            });
  }
  if (workspace_bytes > 0) check(on, on.workspace(), workspace_bytes, Value{workspace_offset}, {task, {}});
}

void Verifier::start(const Launch& on, std::size_t size_bytes) const {
  hardware_.fill(on.stream(), on.data(0), {}, size_bytes);
}

void Verifier::merge(const Launch& on, std::size_t size_bytes) {
  on_host(on.stream(), {on.data(0), size_bytes, true, on.data(1)}, [](const Piece& piece) {
    std::transform(piece.bytes.begin(), piece.bytes.end(), piece.other, piece.bytes.begin(), plus);
  });
}

void Verifier::check(const Launch& on, void* found, std::size_t size_bytes, std::optional<Value> value,
                     Reading reading) {
  if (!value) return complain(reading, "before all its commuting updates had run");
  on_host(on.stream(), {found, size_bytes}, [this, wanted = *value, reading](const Piece& piece) {
    compare(piece.bytes, piece.offset, wanted, reading);
  });
}

void Verifier::check_last_value(std::size_t datum, const std::byte* home) {
  for (const Segments::Use& use : expected_.segments().of(static_cast<graph::DataId>(datum))) {
    const std::optional<Value> value = expected_.last_value(use.segment);
    if (!value) return complain({{}, datum}, "before all its commuting updates had run");
    compare({home + use.column_bytes, use.size_bytes}, 0, *value, {{}, datum});
  }
}

std::byte Verifier::byte_of(const Value& value, std::size_t index) const noexcept {
  const auto added =
      static_cast<std::byte>(value.weight * (std::to_integer<unsigned>(pattern_.data()[index]) | 1U));
  return value.offset ? plus(pattern_.data()[*value.offset + index], added) : added;
}

void Verifier::compare(std::span<const std::byte> found, std::size_t offset, const Value& value,
                       Reading reading) {
  const bool is_a_stretch = value.offset && value.weight == 0 && !found.empty();
  if (is_a_stretch &&
      std::memcmp(found.data(), pattern_.data() + *value.offset + offset, found.size()) == 0) {
    return;
  }
  for (const std::byte each : found) {
    if (each != byte_of(value, offset)) return complain(reading, fmt::format("from byte {}", offset));
    ++offset;
  }
}

void Verifier::complain(Reading reading, std::string_view how) {
  const std::string who =
      reading.task ? fmt::format("task {} on line {} read", quote(trace_.graph.tasks[*reading.task].name),
                                 trace_.line_of_task[*reading.task])
                   : "after the last task, the host had";
  const std::string what = reading.datum ? quote(trace_.graph.data[*reading.datum].name) : "its workspace";
  const std::lock_guard lock(mutex_);
  if (!complaint_) complaint_ = fmt::format("{} a wrong value of {}, {}", who, what, how);
}

std::optional<std::string> Verifier::complaint() {
  const std::lock_guard lock(mutex_);
  return complaint_;
}

}  // namespace sluice::tools
