#pragma once

#include <vector>

#include "graph/execute/lanes.hpp"
#include "graph/places.hpp"
#include "graph/sequence/backlog.hpp"
#include "sluice/graph.hpp"

namespace sluice::graph::detail {

// A context's devices, as they were when a sequence last looked.
struct Devices {
  // It takes their tokens, so the sequence's lock must not be held.
  Devices(const Context& context, const SequenceOptions& options);

  [[nodiscard]] Index count() const noexcept { return static_cast<Index>(is_lost.size()); }
  [[nodiscard]] bool any_is_lost() const noexcept;
  // As required_place_of(), which would choose a lost device.
  [[nodiscard]] Result<std::optional<Place>> required_place(const TaskNeeds& needs) const;

  std::uint64_t epoch;
  Machine machine;
  std::vector<bool> is_lost;
};

// A device for a task that could go on any. It holds until a plan finds a better one.
Place first_choice(const Context& context, const Devices& devices, const Backlog& backlog, Lanes& lanes,
                   Flows flows, const Handles& handles, std::chrono::nanoseconds cost);

// Deals out the queued tasks that were to run on a lost device, and need not.
void leave_lost_devices(const Devices& devices, Backlog& backlog, Lanes& lanes) noexcept;

}  // namespace sluice::graph::detail
