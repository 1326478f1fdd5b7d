// A sequence's records of tasks and data. Both kinds are reused, and freed only with the sequence.
#pragma once

#include <boost/container/small_vector.hpp>
#include <chrono>
#include <optional>
#include <string>

#include "graph/dependencies.hpp"
#include "graph/execute/job.hpp"
#include "sluice/context.hpp"
#include "support/atlas.hpp"

namespace sluice::graph::detail {

template <class T>
using ByFlow = boost::container::small_vector<T, 4>;

// Destroying a handle can run callbacks, so that is never done with the sequence's lock held.
using Handles = ByFlow<Data>;

struct Clan;
struct InClan;
struct PendingTask;
struct Unrequested;

// Names a record, and knows when that has gone on to something else.
template <class Record>
class Ref {
 public:
  explicit Ref(Record& record) noexcept : record_(&record), serial_(record.serial) {}

  // Null once the task has released its grant, or once all of the datum's tasks have.
  [[nodiscard]] Record* get() const noexcept { return record_->serial == serial_ ? record_ : nullptr; }
  bool operator==(const Ref&) const = default;

 private:
  Record* record_;
  std::uint64_t serial_;
};

struct TrackedDatum : sluice::detail::Spot, LooseHook<InClan> {
  const Data* handle = nullptr;  // The sequence's only one.
  std::uint64_t serial = 0;
  std::size_t flows = 0;  // Of tasks that have not released.
  // Tasks that commute or add are entered as readers, which are as free among themselves.
  Dependencies<Ref<PendingTask>> dependencies;
  std::optional<Mode> phase;  // How the latest of those uses it.
  std::optional<Ref<PendingTask>> latest_writer;
  std::uint64_t latest_lister = 0;  // The serial of the latest task,
  Mode listed_as = Mode::read;      // and how that is ordered, with its repeats merged.
  // The holds that change the value. They may give up, so they come beside `dependencies` and hide nothing
  // there.
  Dependencies<Ref<PendingTask>> holds;
  std::uint64_t latest_sole_writer = 0;  // A serial.
  std::size_t room_bytes = 0;            // When it was first tracked.
  std::size_t resizers = 0;              // Its flows that give it a size.
  std::size_t asked_bytes = 0;           // By the latest of those.
  Clan* clan = nullptr;                  // For a part,
  Box box;                               // and where it lies.
  Index id_in_window = none;             // While one is being recorded.
};

struct PendingFlow {
  // A discard ends the value, as a write does.
  [[nodiscard]] bool changes_value() const noexcept { return writes(flow.mode()) || flow.discards(); }

  Flow flow;
  TrackedDatum* datum;
};

// Its serial is 0 from its release on.
struct PendingTask : Job, LooseHook<Unrequested> {
  bool is_hold = false;  // The turn of an acquire_blocking(), which makes its own request.
  bool was_launched = false;
  bool is_bound = false;  // To its place.
  Index step = none;      // In the latest window's plan.
  std::uint64_t number = 0;
  std::uint64_t latest_follower = 0;  // A serial.
  std::chrono::nanoseconds cost = {};
  std::size_t workspace_bytes = 0;
  std::string name;
  Body body;
  Done done;
  ByFlow<PendingFlow> flows;
  ByFlow<Edge> edges;
  Handles parting;  // Empty places for the handles that its release frees.
};

}  // namespace sluice::graph::detail
