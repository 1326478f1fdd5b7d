#include "graph/time_model.hpp"

#include <algorithm>

namespace sluice::graph::detail {
namespace {

// The times at which one place's resources are next free.
struct Clocks {
  // Advances `admitted` until so much is free.
  void take_room(std::size_t bytes) {
    while (free_bytes < bytes && !departures.empty()) {
      const auto [when, freed_bytes] = take_top(departures);
      admitted = std::max(admitted, when);
      free_bytes += freed_bytes;
    }
    free_bytes -= std::min(bytes, free_bytes);
  }

  double admitted = 0;  // Tasks get their room in order.
  double upload = 0;
  double compute = 0;
  double download = 0;
  std::size_t free_bytes = 0;
  MinHeap<std::pair<double, std::size_t>> departures;
};

class TimeModel {
 public:
  TimeModel(const Program& program, const Schedule& schedule, const Forecast& forecast)
      : program_(program),
        schedule_(schedule),
        forecast_(forecast),
        places_(program.host() + 1),
        end_(program.tasks()),
        at_home_(program.values.size()) {
    for (Index device = 0; device < program.host(); ++device) {
      places_[device].free_bytes = program.machine.capacity_bytes[device];
    }
  }

  double run() && {
    for (const Index task : schedule_.order) {
      Clocks& clocks = places_[schedule_.place[task]];
      const bool on_host = schedule_.place[task] == program_.host();
      const double preceded = follow_predecessors(task, clocks);
      const double supplied = on_host ? fetch_home(task) : fetch(task, clocks);
      end_[task] = clocks.compute = std::max({clocks.compute, preceded, supplied}) + program_.seconds[task];
      leave(task, clocks, on_host);
    }
    double last = 0;
    for (const Clocks& clocks : places_) last = std::max({last, clocks.compute, clocks.download});
    return last;
  }

 private:
  [[nodiscard]] const Future& future(const Use& use) const {
    return forecast_.futures[program_.uses.index_of(use)];
  }

  // A task is requested once its predecessors have been launched, or have ended if they are the host's.
  double follow_predecessors(Index task, Clocks& clocks) const {
    double ended = 0;
    for (const Index earlier : program_.predecessors[task]) {
      const Index place = schedule_.place[earlier];
      if (place == schedule_.place[task]) continue;
      ended = std::max(ended, end_[earlier]);
      const double released = end_[earlier] - (place == program_.host() ? 0 : program_.seconds[earlier]);
      clocks.admitted = std::max(clocks.admitted, released);
    }
    return ended;
  }

  [[nodiscard]] double fetch_home(Index task) const {
    double ready = 0;
    for (const Use& use : program_.uses[task]) {
      if (use.before != none) ready = std::max(ready, at_home_[use.before]);
    }
    return ready;
  }

  double fetch(Index task, Clocks& clocks) const {
    double ready = 0;
    clocks.take_room(program_.workspace_bytes[task]);
    for (const Use& use : program_.uses[task]) {
      if (future(use).arrives) clocks.take_room(footprint(program_.size_bytes[use.data]));
      if (!future(use).loaded) continue;
      const Index producer = program_.producer_for(use);
      const bool from_peer =
          program_.machine.linked && producer != none && schedule_.place[producer] != schedule_.place[task];
      const double available = from_peer ? end_[producer] : at_home_[use.before];
      ready = clocks.upload =
          std::max({clocks.upload, clocks.admitted, available}) + program_.copy_seconds(use.data);
    }
    return std::max(ready, clocks.admitted);
  }

  void leave(Index task, Clocks& clocks, bool on_host) {
    if (!on_host && program_.workspace_bytes[task] > 0) {
      clocks.departures.emplace(end_[task], program_.workspace_bytes[task]);
    }
    for (const Use& use : program_.uses[task]) {
      const Future& later = future(use);
      if (use.writes()) at_home_[use.after] = end_[task];
      if (on_host) continue;
      if (later.stored) {
        at_home_[use.after] = clocks.download =
            std::max(clocks.download, end_[task]) + program_.copy_seconds(use.data);
      }
      if (later.evicted || later.next_position == none) {
        clocks.departures.emplace(std::max(end_[task], at_home_[use.after]),
                                  footprint(program_.size_bytes[use.data]));
      }
    }
  }

  const Program& program_;
  const Schedule& schedule_;
  const Forecast& forecast_;
  std::vector<Clocks> places_;
  std::vector<double> end_;      // By task.
  std::vector<double> at_home_;  // By value.
};

}  // namespace

double modelled_seconds(const Program& program, const Schedule& schedule, const Forecast& forecast) {
  return TimeModel(program, schedule, forecast).run();
}

}  // namespace sluice::graph::detail
