#pragma once

#include <cstdint>

#include "graph/rows.hpp"
#include "sluice/place.hpp"
#include "support/intrusive.hpp"

namespace sluice::graph::detail {

using sluice::detail::LooseHook;
using sluice::detail::LooseList;

struct Job;
struct InQueue;
struct AmongReady;

// `later` may not be requested until `earlier` has released its grant. It belongs to whoever owns `later`, so
// a job gains successors without allocating.
struct Edge : LooseHook<Edge> {
  explicit Edge(Job& from) noexcept : earlier(&from) {}

  Job* earlier;  // Null once it has.
  Job* later = nullptr;
};

// A task, as far as the order of requests goes.
struct Job : LooseHook<InQueue>, LooseHook<AmongReady> {
  enum class State : std::uint8_t {
    apart,     // It is in no lane, so it is not for the executor to request.
    junction,  // It is no task, and is to be released as soon as its predecessors have been.
    queued,
    requested,
    released,
  };

  void follow(Edge& edge) noexcept {
    edge.later = this;
    edge.earlier->successors.push_back(edge);
    ++unreleased;
  }

  LooseList<Edge, Edge> successors;
  std::uint64_t serial = 0;  // Tells apart the tasks that one object is used for.
  std::uint64_t rank = 0;    // In a valid order of all the jobs.
  Place place;
  Index unreleased = 0;  // Predecessors.
  State state = State::apart;
  bool is_urgent = false;       // Somebody waits for it.
  bool may_lag = false;         // It may wait for a turn or a start, and be overtaken meanwhile.
  bool is_out_of_turn = false;  // It has passed others in its lane.
};

}  // namespace sluice::graph::detail
