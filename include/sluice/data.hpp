/// @file
/// Data, and the flows that say how a task uses them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <limits>
#include <optional>
#include <span>
#include <string_view>
#include <utility>

#include "sluice/export.h"
#include "sluice/standard.hpp"

namespace sluice {

namespace detail {
class Datum;
struct Internals;
}  // namespace detail

inline constexpr std::size_t KiB = 1024;        ///< 2^10 bytes.
inline constexpr std::size_t MiB = 1024 * KiB;  ///< 2^20 bytes.
inline constexpr std::size_t GiB = 1024 * MiB;  ///< 2^30 bytes.

/// Device copies start at multiples of this, and take a multiple of it.
inline constexpr std::size_t alignment_bytes = 256;

/// The device memory that a datum of `size_bytes` takes.
constexpr std::size_t footprint(std::size_t size_bytes) noexcept {
  return (size_bytes + alignment_bytes - 1) / alignment_bytes * alignment_bytes;
}

/// The layout of a 2-D tile in host memory. For a column-major matrix, each "row" is a piece of a column.
/// On a device the rows are packed.
struct Pitched {
  std::size_t row_bytes = 0;    ///< The length of each contiguous run.
  std::size_t rows = 0;         ///< How many runs there are.
  std::size_t pitch_bytes = 0;  ///< From the start of one run to the start of the next.
};

/// Some of a datum's bytes: a range, or a 2-D or 3-D box. It counts the datum's own bytes, without the gaps
/// of a pitched tile.
struct Box {
  /// How many bytes it has.
  [[nodiscard]] constexpr std::size_t size_bytes() const noexcept { return row_bytes * rows * planes; }
  /// Whether all the fields are equal.
  bool operator==(const Box&) const noexcept = default;

  std::size_t offset_bytes = 0;       ///< Where its first row begins.
  std::size_t row_bytes = 0;          ///< The length of each row, which is all that a range needs.
  std::size_t rows = 1;               ///< How many rows each plane has.
  std::size_t pitch_bytes = 0;        ///< From the start of one row to the start of the next.
  std::size_t planes = 1;             ///< How many planes there are.
  std::size_t plane_pitch_bytes = 0;  ///< From the start of one plane to the start of the next.
};

/// A shared handle to a datum, which can be hashed. Different handles to one datum may be used from different
/// threads.
///
/// Once the last handle and the last request are gone, the value is dropped with no write-back. To keep it,
/// or to learn when wrapped memory may be freed, call Context::retire().
class Data {
 public:
  /// A handle to nothing.
  Data() noexcept = default;
  /// Another handle to the same datum.
  SLUICE_ABI Data(const Data& other) noexcept;
  /// Leaves `other` empty.
  Data(Data&& other) noexcept : datum_(std::exchange(other.datum_, nullptr)) {}
  /// Lets go of the old datum.
  Data& operator=(Data other) noexcept {
    std::swap(datum_, other.datum_);
    return *this;
  }
  SLUICE_ABI ~Data();

  /// Whether there is a datum.
  explicit operator bool() const noexcept { return datum_ != nullptr; }
  /// Whether both are handles to one datum.
  bool operator==(const Data&) const noexcept = default;

  /// The name that it was given, if any.
  [[nodiscard]] SLUICE_ABI std::string_view name() const noexcept;
  /// Its size, without the gaps of a pitched tile. That of a temporary is what its latest writer left.
  [[nodiscard]] SLUICE_ABI std::size_t size_bytes() const noexcept;
  /// Starts at 0, and rises whenever write access is granted or the value goes.
  [[nodiscard]] SLUICE_ABI std::uint64_t version() const noexcept;
  /// Whether it was wrapped as `const`, or as a read-only range of a file.
  [[nodiscard]] SLUICE_ABI bool is_read_only() const noexcept;
  /// Whether Context::set_reduction() has been called for it.
  [[nodiscard]] SLUICE_ABI bool has_reduction() const noexcept;
  /// Whether it came from Context::temporary(), and so can change its size.
  [[nodiscard]] SLUICE_ABI bool is_temporary() const noexcept;
  /// Whether there is no other handle to the datum or to a part of it, and no flush or prefetch of it. False
  /// for a part.
  [[nodiscard]] SLUICE_ABI bool is_last_handle() const noexcept;
  /// What it is a part of, or an empty handle if it is no part.
  [[nodiscard]] SLUICE_ABI Data whole() const noexcept;
  /// Where it lies in that. For any other datum, all of its bytes.
  [[nodiscard]] SLUICE_ABI Box box() const noexcept;

 private:
  friend detail::Internals;
  friend class Flow;
  friend std::hash<Data>;
  detail::Datum* datum_ = nullptr;
};

/// How a task uses a datum.
enum class Mode : std::uint8_t {
  read = 1,    ///< Needs the value, and leaves it as it is.
  write = 2,   ///< Overwrites every byte without reading any, so nothing is loaded.
  update = 3,  ///< Both.
  /// An update that may come before or after its like. Such tasks do not conflict: they run one at a time, in
  /// whatever order suits memory. With Flow::discard_after(), or beside another mode, it is a plain update.
  commute = 4,
  /// Adds into the partial sum of the task's place, so tasks on different places run side by side. See
  /// Context::set_reduction().
  add = 5,
};

/// Whether `mode` needs the old value.
constexpr bool reads(Mode mode) noexcept { return mode != Mode::write; }
/// Whether `mode` makes a new value.
constexpr bool writes(Mode mode) noexcept { return mode != Mode::read; }

/// A place in the order in which the runtime expects to run its tasks. See RequestOptions::position.
using Position = std::uint64_t;
/// As a next use: this device will not need the value again.
inline constexpr Position never = std::numeric_limits<Position>::max();

namespace detail {
// The mode of a datum that a task lists twice.
constexpr Mode merged(Mode a, Mode b) noexcept { return a == b ? a : Mode::update; }
constexpr bool can_merge(Mode a, Mode b) noexcept { return (a == Mode::add) == (b == Mode::add); }
// Whether writers of this mode may come in any order.
constexpr bool is_unordered(Mode mode) noexcept { return mode >= Mode::commute; }

// How a request comes to a datum.
enum class Entry : std::uint8_t {
  gate,
  claim,  // The datum is only a name in a family.
  piece,  // It holds bytes for a family, whose claims order its readers.
  view,   // The same, and it is only wanted if it is there already.
};

// Every task copies these, so they are kept to three words.
struct FlowFields {
  [[nodiscard]] constexpr std::size_t size_bytes() const noexcept { return next_use; }

  Datum* datum = nullptr;
  Position next_use = never;  // If it `resizes`, this is the size, and there is no hint.
  Mode mode = Mode::read;
  Entry entry = Entry::gate;
  bool hinted = false;
  bool push_out : 1 = false;
  bool discard_after : 1 = false;
  bool resizes : 1 = false;
  bool has_command : 1 = false;  // Any of those three.
  std::uint8_t spare : 4 = 0;    // So that one store sets them all.
};
}  // namespace detail

/// A datum and a mode. Like a `string_view`, it does not keep its datum alive; the request made from it does.
class Flow {
 public:
  /// Prefer read(), write() and update() where the mode is fixed.
  Flow(const Data& data, Mode mode) noexcept : fields_{.datum = data.datum_, .mode = mode} {}

  /// A hint: the position of the next task that reads this value on this device, or sluice::never.
  [[nodiscard]] Flow next_use(Position position) const noexcept {
    Flow flow = *this;
    if (fields_.resizes) return flow;
    flow.fields_.next_use = fields_.discard_after ? never : position;
    flow.fields_.hinted = true;
    return flow;
  }
  /// A command: the host, or its disk, has this value before the task is done. Later writers wait for that.
  [[nodiscard]] Flow push_out() const noexcept {
    Flow flow = *this;
    flow.fields_.push_out = flow.fields_.has_command = true;
    return flow;
  }
  /// A command: once this task and any others that are reading it have let go, the value is gone.
  [[nodiscard]] Flow discard_after() const noexcept {
    Flow flow = next_use(never);
    flow.fields_.discard_after = flow.fields_.has_command = true;
    return flow;
  }

  /// A command: the task, which writes or updates a temporary, leaves it this long. A write is granted that
  /// many bytes. An update is granted the larger of the two sizes, and finds the old value at the start. Such
  /// a flow takes no hint.
  [[nodiscard]] Flow resized(std::size_t size_bytes) const noexcept {
    Flow flow = *this;
    flow.fields_.resizes = flow.fields_.has_command = true;
    flow.fields_.next_use = size_bytes;
    flow.fields_.hinted = false;
    return flow;
  }

  /// A new handle to its datum, which must still have one.
  [[nodiscard]] SLUICE_ABI Data data() const noexcept;
  /// How it uses the datum.
  [[nodiscard]] Mode mode() const noexcept { return fields_.mode; }
  /// Whether push_out() was asked for.
  [[nodiscard]] bool pushes_out() const noexcept { return fields_.push_out; }
  /// Whether discard_after() was asked for.
  [[nodiscard]] bool discards() const noexcept { return fields_.discard_after; }
  /// What resized() asked for, if it was called.
  [[nodiscard]] std::optional<std::size_t> new_size_bytes() const noexcept {
    return fields_.resizes ? std::optional(fields_.size_bytes()) : std::nullopt;
  }

 private:
  friend detail::Internals;
  detail::FlowFields fields_;
};

/// A flow that reads `data`.
inline Flow read(const Data& data) noexcept { return {data, Mode::read}; }
/// A flow that overwrites `data`.
inline Flow write(const Data& data) noexcept { return {data, Mode::write}; }
/// A flow that reads and writes `data`.
inline Flow update(const Data& data) noexcept { return {data, Mode::update}; }
/// A flow that reads and writes `data`, before or after others that commute.
inline Flow commute(const Data& data) noexcept { return {data, Mode::commute}; }
/// A flow that adds into `data`.
inline Flow add(const Data& data) noexcept { return {data, Mode::add}; }

/// A task's flows, as an argument: a braced list, a vector or a span. It owns nothing.
class Flows : public std::span<const Flow> {
 public:
  using span::span;
  /// From a span.
  Flows(std::span<const Flow> flows) noexcept : span(flows) {}
  /// From a braced list, which lasts until the end of the call that it is written in.
  Flows(std::initializer_list<Flow> flows) noexcept : span(flows.begin(), flows.size()) {}
};

}  // namespace sluice

// Lets a handle be a key.
/// @cond
template <>
struct std::hash<sluice::Data> {
  std::size_t operator()(const sluice::Data& data) const noexcept {
    return std::hash<const void*>{}(data.datum_);
  }
};
/// @endcond
