#include "graph/order/slice_or_bisect.hpp"

#include <optional>

#include "graph/order/slicer.hpp"
#include "graph/order/sweeper.hpp"
#include "graph/order/traffic.hpp"

namespace sluice::graph::detail {
namespace {

constexpr Bytes near_enough_divisor = 50;  // Of the compulsory traffic.
constexpr std::size_t most_slicings = 3;
constexpr std::size_t most_streams = 3;
constexpr double same_direction = 0.02;  // As a Sweep::distance.
constexpr double sample_from = 0.35;     // The ends of a sweep are seldom typical.
constexpr double latest_sample = 0.6;
constexpr double sample_error = 1.1;
constexpr double first_piece_error = 1.2;
// Touches that may be swept for each task. Beyond that, a piece tries only the ways that served its siblings.
constexpr double sweeping_per_task = 120;
// For each touch, where the slicer takes one.
constexpr double steps_to_sweep = 3;
constexpr double steps_to_simulate = 3;

// A larger graph no longer fits in the processor's caches, and each step costs several times as much. It is
// hurried: its pieces imitate their siblings from the start, and its large parts are not simulated.
constexpr Index most_tasks_for_full_effort = 250'000;
constexpr Index most_tasks_to_simulate_in_hurry = 20'000;
constexpr Bytes unknown_traffic = INT64_MAX / 4;

// Of the whole search.
struct Effort {
  bool is_hurried = false;
  double sweeping_left = 0;
  double steps = 0;
};

struct Solution {
  Blocking blocking;
  Bytes moved = 0;
  Ways ways = {};  // Those that made it, or that looked good.
};

// A sweep to slice, with a sample slab for each of the best ways to stream, best first.
struct Slicing {
  [[nodiscard]] double bytes_per_task() const noexcept { return samples.front().bytes_per_task(); }

  const Sweep* across;
  std::vector<Slab> samples = {};
};

// Keeps `best` to the `limit` cheapest, with the earlier first among equals.
template <class T>
void keep_cheapest(std::vector<T>& best, T one, std::size_t limit) {
  const auto place = std::ranges::upper_bound(best, one.bytes_per_task(), {}, &T::bytes_per_task);
  best.insert(place, std::move(one));
  if (best.size() > limit) best.pop_back();
}

// A cut across the stream would shorten the slabs without narrowing them, so it counts up to double.
const Sweep& sparsest(const std::vector<const Sweep*>& sweeps, const Sweep* stream) {
  return *std::ranges::min(sweeps, {}, [&](const Sweep* sweep) {
    const double likeness = stream ? std::max(0.0, 1 - 3 * sweep->angle(*stream)) : 0;
    return sweep->cut.sparsity * (1 + likeness);
  });
}

class Solver {
 public:
  Solver(const Part& part, Bytes capacity, Effort& effort)
      : part_(part),
        capacity_(capacity),
        least_(compulsory_traffic(part)),
        effort_(effort),
        best_{as_one_block(identity(part.tasks()))} {
    best_.moved = simulates() ? traffic_in(best_.blocking.order) : unknown_traffic;
  }

  Solution solve(Ways ways) && {
    if (is_near_enough()) return std::move(best_);
    if (const std::vector<Index> label = components(part_); std::ranges::max(label) > 0) {
      solve_pieces(label, ways, {});
    } else {
      solve_connected(ways);
    }
    return std::move(best_);
  }

 private:
  void solve_connected(Ways ways) {
    const std::vector<const Sweep*> sweeps = sweeper_.emplace(part_, capacity_).sweeps(ways);
    effort_.sweeping_left -= static_cast<double>(sweeps.size()) * touches();
    effort_.steps += steps_to_sweep * static_cast<double>(sweeps.size()) * touches();
    Ways promising = sweeper_->way_of(*sweeps.front());
    if (simulates() ? promising != just(Way::program) : sweeps.front()->overflow == 0 || sweeps.size() == 1) {
      offer(as_one_block(sweeps.front()->order), promising);
    }
    if (is_near_enough() || sweeps.size() == 1) return;

    slicer_.emplace(part_, capacity_);
    sample_slicings(sweeps);
    for (const Slicing& slicing : std::span(slicings_).first(std::min(slicings_.size(), most_slicings - 1))) {
      promising |= ways_of(slicing, slicing.samples.front());
    }
    const Sweep& halved = sparsest(sweeps, slicings_.front().samples.front().along);
    free_sweeps_but(halved);
    if (!slicing_beats(static_cast<double>(least_ + halved.cut.bytes))) {
      std::vector<Index> half(part_.tasks());
      for (Index task = 0; task < part_.tasks(); ++task) {
        half[task] = halved.rank[task] < halved.cut.rank ? 0 : 1;
      }
      solve_pieces(half, ways, sweeper_->way_of(halved));
    }
    slicing_beats(HUGE_VAL);
    best_.ways |= promising;
    effort_.steps += static_cast<double>(slicer_->steps());
  }

  // Grows one slab for each pair of directions.
  void sample_slicings(const std::vector<const Sweep*>& sweeps) {
    std::vector<const Sweep*> directions;
    for (const Sweep* sweep : sweeps) {
      const auto is_alike = [&](const Sweep* other) { return sweep->distance(*other) < same_direction; };
      if (std::ranges::none_of(directions, is_alike)) directions.push_back(sweep);
    }
    for (const Sweep* across : directions) {
      // A slab's end is a natural boundary, such as the end of a row.
      Index from = slicer_->grow(*across, across, static_cast<Index>(part_.tasks() * sample_from)).end;
      if (from > part_.tasks() * latest_sample) from = 0;
      Slicing slicing{across};
      for (const Sweep* along : directions) {
        keep_cheapest(slicing.samples, slicer_->grow(*across, along == across ? nullptr : along, from),
                      most_streams);
      }
      keep_cheapest(slicings_, std::move(slicing), most_slicings);
    }
  }

  // Each level of the recursion would otherwise hold all of its own.
  void free_sweeps_but(const Sweep& halved) {
    std::vector<const Sweep*> wanted = {&halved};
    for (const Slicing& slicing : slicings_) {
      wanted.push_back(slicing.across);
      for (const Slab& sample : slicing.samples) wanted.push_back(sample.along);
    }
    sweeper_->keep_only(wanted);
  }

  // Carries out the slicings whose samples promise to move less than `rival`, and says whether anything has.
  bool slicing_beats(double rival) {
    for (; sliced_ < slicings_.size(); ++sliced_) {
      const double bar = std::min(rival, sample_error * static_cast<double>(best_.moved + capacity_));
      if (slicings_[sliced_].bytes_per_task() * part_.tasks() > bar) break;
      slice(slicings_[sliced_]);
    }
    return static_cast<double>(best_.moved) <= rival;
  }

  void slice(const Slicing& slicing) {
    Blocking blocking;
    blocking.order.reserve(part_.tasks());
    Ways ways;
    while (blocking.size() < part_.tasks()) {
      const Slab slab = best_slab(slicing, blocking.size());
      slicer_->append(*slicing.across, slab, blocking);
      ways |= ways_of(slicing, slab);
    }
    offer(std::move(blocking), ways);
  }

  Slab best_slab(const Slicing& slicing, Index begin) {
    Slab best = slicer_->grow(*slicing.across, slicing.samples.front().along, begin);
    for (const Slab& sample : std::span(slicing.samples).subspan(1)) {
      if (best.end == part_.tasks() || best.bytes_per_task() < sample.bytes_per_task()) break;
      const Slab other = slicer_->grow(*slicing.across, sample.along, begin);
      if (other.end == part_.tasks() || other.bytes_per_task() < best.bytes_per_task()) best = other;
    }
    return best;
  }

  // It gives up if the first piece shows that slicing does better.
  void solve_pieces(const std::vector<Index>& label, Ways ways, Ways cut_by) {
    Splitter pieces(part_, label);
    Blocking blocking;
    Ways served;
    Bytes moved = 0;
    for (Index index = 0; index < pieces.size(); ++index) {
      const Part piece = pieces.cut_out(index);
      const bool imitates = served.any() && effort_.sweeping_left <= 0;
      const Solution solution =
          Solver(piece, capacity_, effort_).solve(imitates ? served | cut_by | just(Way::program) : ways);
      const double for_all = static_cast<double>(solution.moved - capacity_) * part_.tasks() / piece.tasks();
      if (index == 0 && slicer_ && slicing_beats(for_all / first_piece_error)) return;
      blocking.append(solution.blocking, pieces.members(index));
      served |= solution.ways;
      moved += solution.moved;
    }
    if (simulates()) moved = traffic_in(blocking.order);
    keep_if_better({std::move(blocking), moved, served | cut_by});
  }

  [[nodiscard]] Ways ways_of(const Slicing& slicing, const Slab& slab) const {
    return sweeper_->way_of(*slicing.across) |
           (slab.along ? sweeper_->way_of(*slab.along) : just(Way::program));
  }

  [[nodiscard]] bool is_near_enough() const noexcept {
    return best_.moved <= least_ + least_ / near_enough_divisor;
  }

  [[nodiscard]] bool simulates() const noexcept {
    return !effort_.is_hurried || part_.tasks() <= most_tasks_to_simulate_in_hurry;
  }
  [[nodiscard]] double touches() const noexcept { return static_cast<double>(part_.touches.items().size()); }

  Bytes traffic_in(const Order& order) {
    effort_.steps += steps_to_simulate * touches();
    return traffic_of(part_, order, capacity_);
  }

  void offer(Blocking blocking, Ways ways) {
    const Bytes moved = traffic_in(blocking.order);
    keep_if_better({std::move(blocking), moved, ways});
  }

  void keep_if_better(Solution solution) {
    if (solution.moved < best_.moved) best_ = std::move(solution);
  }

  const Part& part_;
  const Bytes capacity_;
  const Bytes least_;
  Effort& effort_;
  Solution best_;
  std::optional<Sweeper> sweeper_;
  std::optional<Slicer> slicer_;
  std::vector<Slicing> slicings_;  // Most promising first.
  std::size_t sliced_ = 0;
};

}  // namespace

FoundOrder find_order(const Part& part, Bytes capacity) {
  const bool is_hurried = part.tasks() > most_tasks_for_full_effort;
  Effort effort{is_hurried, is_hurried ? 0 : sweeping_per_task * part.tasks()};
  Solution solution = Solver(part, capacity, effort).solve(all_ways);
  return {std::move(solution.blocking), effort.steps};
}

}  // namespace sluice::graph::detail
