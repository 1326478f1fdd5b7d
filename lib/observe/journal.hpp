// What a context remembers of its run, for the timeline and the trace.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "backend/driver.hpp"
#include "sluice/backend.hpp"
#include "sluice/data.hpp"
#include "sluice/place.hpp"

namespace sluice::detail {

using Instant = std::chrono::nanoseconds;  // Since the context was made.
using SpanId = std::size_t;
inline constexpr SpanId no_span = SIZE_MAX;

// Something that takes time. The host only knows when it was queued, and when its end was noticed.
struct Span {
  enum class Kind : std::uint8_t { upload, peer, task, download, parked, disk_read, disk_write };
  struct Access {
    std::size_t datum;  // An index into History::data.
    Mode mode;
    std::optional<std::size_t> new_bytes = {};  // The size that it leaves.
  };

  Kind kind = Kind::task;
  Place place;
  std::string name;
  std::size_t size_bytes = 0;
  std::optional<Instant> queued = {};  // A task has none until it is granted.
  std::optional<Instant> ended = {};
  std::optional<Stream> stream = {};  // The one that a task was released on.
  std::vector<SpanId> after = {};     // What its stream was ordered behind.
  std::vector<Access> accesses = {};
  std::size_t workspace_bytes = 0;
};

struct History {
  struct Datum {
    std::string name;
    std::size_t size_bytes;
    bool temporary;
    std::optional<std::size_t> whole = {};  // For a part,
    Box box = {};                           // and where it lies.
  };
  // The program let go of a datum, or discarded its value.
  struct Drop {
    std::size_t datum;
    SpanId before;  // The first span that came after it.
  };
  struct Levels {
    std::size_t clean_bytes = 0;
    std::size_t owned_bytes = 0;
    std::size_t writing_back_bytes = 0;
    std::size_t in_use_bytes = 0;

    bool operator==(const Levels&) const = default;
  };
  struct Sample {
    Place place;
    Instant at;
    Levels levels;
  };

  // When each span that has ended began to run: not before it was queued, and not before the end of the work
  // ahead of it on its stream, or of the work that it was ordered behind.
  [[nodiscard]] std::vector<Instant> estimate_starts() const;

  std::vector<std::string> devices;
  std::vector<Datum> data;
  std::vector<Span> spans;  // Tasks are in the order of their requests.
  std::vector<Drop> drops;
  std::vector<Sample> samples;
  bool cut_short = false;
};

// Thread-safe, and may be called with a token held. Once it is full it takes nothing new, so what it has is a
// consistent beginning of the run.
class Journal {
 public:
  struct Use {
    const void* datum;
    Mode mode;
    bool is_discarded = false;
    std::optional<std::size_t> new_bytes = {};
  };

  explicit Journal(std::size_t most_entries) noexcept : room_(most_entries) {}

  // The first device's clock is the journal's from then on, so that a simulation is drawn in its own time.
  void add_device(std::string name, Driver clock);
  void add_datum(const void* datum, History::Datum description);
  void add_part(const void* part, History::Datum description, const void* whole, const Box& box);
  // For one that only the tasks of sluice itself name.
  void add_own_datum(const void* datum, std::size_t size_bytes) noexcept;
  void drop_datum(const void* datum) noexcept;

  SpanId add_task(Place place, std::string name, const std::vector<Use>& uses, std::size_t workspace_bytes);
  void grant(SpanId task, std::vector<SpanId> after);
  void shrink(SpanId task, const void* datum, std::size_t size_bytes) noexcept;
  void release(SpanId task, Stream stream);
  SpanId begin(Span::Kind kind, Place place, std::string name, std::size_t size_bytes);
  void end(SpanId span);
  void sample(Place device, const History::Levels& levels);

  // For when an entry could not be made. It takes no more, as if it were full.
  void cut_short() noexcept;

  [[nodiscard]] History history();

 private:
  bool take_room() noexcept;
  [[nodiscard]] Instant now() const;

  std::mutex mutex_;  // Guards all that follows.
  std::size_t room_;
  History history_;
  std::unordered_map<const void*, std::size_t> index_of_;  // The latest datum at each address.
  std::vector<History::Levels> levels_;                    // By device.
  Driver clock_;
  std::chrono::nanoseconds origin_ = std::chrono::steady_clock::now().time_since_epoch();
};

}  // namespace sluice::detail
