// The search for a plan. Schedules are grown at several fills. Each is tried with its true next uses, from
// which the devices pace themselves, and with evictions that are planned to leave several reserves. The cache
// model ranks them all, and the best few are rehearsed, which also sees fragmentation and time. Both stages
// have a budget in tasks, so a large graph gets fewer tries and compile time stays near linear.
#include <algorithm>
#include <array>
#include <numeric>
#include <optional>
#include <tuple>

#include "graph/annotate.hpp"
#include "graph/line_dealing.hpp"
#include "graph/rehearsal.hpp"
#include "graph/set_growing.hpp"

namespace sluice::graph {
namespace detail {
namespace {

// Most promising first.
constexpr std::array fills = {0.75, 0.5, 0.85, 0.62, 0.4, 0.92, 0.8, 0.68, 0.56, 0.33, 0.45, 0.25};
constexpr std::array reserves = {0.0, 0.125, 0.25, 0.375, 0.0625};
constexpr std::size_t modelled_tasks = 2'000'000;
constexpr std::size_t rehearsed_tasks = 400'000;
constexpr std::size_t most_rehearsals = 24;
// For program order, which has no other way to save time.
constexpr std::array timed_reserves = {0.03, 0.0625, 0.125, 0.25};
// With no costs there is no telling what overlap would gain, so it may only cost this much traffic.
constexpr double traffic_for_overlap = 0.03;

struct Candidate {
  // A device that paces itself overlaps as well as a planned reserve of this size does.
  [[nodiscard]] double overlap() const noexcept { return is_planned ? reserve : reserves[1]; }

  std::size_t schedule = 0;
  double reserve = 0;
  bool is_planned = true;
  double estimate = 0;  // Lower is better.
};

class Search {
 public:
  Search(const Graph& graph, const Machine& machine, const CompileOptions& options)
      : graph_(graph), program_(graph, machine, options.repeats), policy_(options.policy) {
    for (Index task = 0; task < program_.tasks(); ++task) {
      if (program_.required_place[task] != program_.host()) device_seconds_ += program_.seconds[task];
    }
  }

  Plan run() && {
    make_schedules();
    const std::size_t rehearsals = std::min(
        rehearsed_tasks / runs_in_rehearsal(program_.repeats) / (program_.tasks() + 1), most_rehearsals);
    if (!gives_hints(policy_) || program_.host() == 0) {
      Plan plan = plan_for({.is_planned = policy_ != Policy::adaptive}, policy_);
      if (rehearsals >= 2) rehearse(graph_, program_.machine, plan);
      return plan;
    }
    std::vector<Candidate> candidates = model_candidates();
    if (rehearsals >= 2) try_out({.is_planned = false}, policy_);
    if (!best_) return plan_for(candidates.front(), policy_);

    // Program order is settled first, as Policy::hints would settle it, and sets the bar for the rest.
    try_program_order(rehearsals);
    most_bytes_ = best_->prediction.moved_bytes();
    std::erase_if(candidates, [](const Candidate& candidate) { return candidate.schedule == 0; });
    candidates.resize(std::min({candidates.size(), rehearsals - 1, is_timed() ? most_rehearsals : 4}));
    for (const Candidate& candidate : candidates) try_out(candidate, policy_);
    return std::move(*best_);
  }

 private:
  void try_program_order(std::size_t rehearsals) {
    try_out({}, policy_);
    if (is_timed()) try_out({}, Policy::lru);
    // A planned eviction would not know what the run before had left.
    if (program_.repeats) return;
    if (!is_timed() || rehearsals < timed_reserves.size()) return try_out({.reserve = reserves[1]}, policy_);
    for (const double reserve : timed_reserves) try_out({.reserve = reserve}, policy_);
  }

  void try_out(const Candidate& candidate, Policy policy) {
    if (best_ && is_near_ideal(*best_)) return;
    Plan plan = plan_for(candidate, policy);
    if (!rehearse(graph_, program_.machine, plan) || plan.prediction.moved_bytes() > most_bytes_) return;
    const double its_measure = measure(plan, candidate.overlap());
    if (best_ && its_measure >= best_measure_) return;
    best_ = std::move(plan);
    best_measure_ = its_measure;
  }

  [[nodiscard]] bool is_timed() const noexcept { return device_seconds_ > 0; }
  [[nodiscard]] double ideal_seconds() const noexcept { return device_seconds_ / program_.host(); }
  [[nodiscard]] static double seconds_of(const Plan& plan) {
    return std::chrono::duration<double>(plan.prediction.duration.value_or(std::chrono::nanoseconds{}))
        .count();
  }
  [[nodiscard]] bool is_near_ideal(const Plan& plan) const {
    return is_timed() && seconds_of(plan) < 1.002 * ideal_seconds() &&
           plan.prediction.moved_bytes() <= least_bytes_;
  }

  [[nodiscard]] static double traffic_measure(std::uint64_t moved_bytes, double reserve) {
    return static_cast<double>(moved_bytes) *
           (1 - traffic_for_overlap * std::min(1.0, reserve / reserves[1]));
  }

  // Traffic keeps a small weight even when it is hidden, because costs are estimates and links are shared.
  [[nodiscard]] double measure(const Plan& plan, double reserve) const {
    if (!is_timed()) return traffic_measure(plan.prediction.moved_bytes(), reserve);
    return seconds_of(plan) + link_seconds(plan.prediction.moved_bytes()) / 100;
  }

  [[nodiscard]] double link_seconds(std::uint64_t bytes) const {
    return static_cast<double>(bytes) / program_.machine.link_bytes_per_second / program_.host();
  }

  // With no reserve the loads wait for the tasks. A small one hides most of them, and a larger one little
  // more.
  [[nodiscard]] double estimate(const Schedule& schedule, const Prediction& prediction,
                                double reserve) const {
    if (!is_timed()) return traffic_measure(prediction.moved_bytes(), reserve);
    const double loading = link_seconds(prediction.loaded_bytes);
    const double exposed = std::min(loading, ideal_seconds()) * (0.1 + 0.9 / (1 + 400 * reserve));
    return std::max({loading, ideal_seconds(), schedule.rough_seconds}) + exposed;
  }

  // The first is program order. With several devices, it takes its placement from the dealing of lines.
  void make_schedules() {
    Schedule plain{std::vector<Index>(program_.tasks()), program_.required_place};
    std::iota(plain.order.begin(), plain.order.end(), 0);
    std::ranges::replace(plain.place, Program::any_device, 0);
    schedules_.push_back(std::move(plain));
    if (program_.host() == 0 || (policy_ != Policy::reorder && program_.host() == 1)) return;

    // A graph that is one long path gains nothing from more devices. Only costs can show that.
    if (policy_ == Policy::reorder && program_.host() > 1 && is_timed()) {
      Schedule on_one_device = schedules_.front();
      on_one_device.rough_seconds = device_seconds_;
      schedules_.push_back(std::move(on_one_device));
    }
    const Chains chains(program_);
    const std::size_t ways = program_.host() > 1 ? 2 : 1;
    const std::size_t tries =
        std::clamp<std::size_t>(modelled_tasks / (program_.tasks() + 1) / ways, 2 / ways, fills.size());
    for (const double fill : std::span(fills).first(tries)) {
      if (program_.host() > 1) {
        Schedule dealt = deal_lines(program_, chains, fill);
        if (fill == fills.front()) {
          schedules_.front().place = dealt.place;
          schedules_.front().rough_seconds = dealt.rough_seconds;
        }
        if (policy_ != Policy::reorder) return;
        add_schedule(std::move(dealt));
      }
      add_schedule(grow_sets(program_, chains, fill));
    }
  }

  void add_schedule(Schedule schedule) {
    if (std::ranges::find(schedules_, schedule) == schedules_.end()) {
      schedules_.push_back(std::move(schedule));
    }
  }

  // Those that move no more than program order does, best first.
  std::vector<Candidate> model_candidates() {
    const std::size_t tries = std::clamp<std::size_t>(
        modelled_tasks / (program_.tasks() + 1) / schedules_.size(), 2, reserves.size());
    std::vector<Candidate> candidates;
    std::optional<std::uint64_t> in_program_order;
    for (std::size_t schedule = 0; schedule < schedules_.size(); ++schedule) {
      const std::size_t its_tries = schedule == 0 ? 2 : tries;
      for (const double reserve : std::span(reserves).first(program_.repeats ? 1 : its_tries)) {
        const Prediction prediction = forecast(program_, schedules_[schedule], policy_, reserve).prediction;
        if (!in_program_order) in_program_order = prediction.moved_bytes();
        if (prediction.moved_bytes() > *in_program_order) continue;
        least_bytes_ = std::min(least_bytes_, prediction.moved_bytes());
        const auto add = [&](Candidate candidate) {
          candidate.estimate = estimate(schedules_[schedule], prediction, candidate.overlap());
          candidates.push_back(candidate);
        };
        add({schedule, reserve});
        if (reserve == 0) add({.schedule = schedule, .is_planned = false});
      }
    }
    std::ranges::sort(candidates, {}, [](const Candidate& each) {
      return std::tuple(each.estimate, each.schedule, each.reserve, each.is_planned);
    });
    return candidates;
  }

  [[nodiscard]] Plan plan_for(const Candidate& candidate, Policy policy) const {
    Plan plan = annotate(graph_, program_, schedules_[candidate.schedule], policy, candidate.reserve);
    plan.planned = candidate.is_planned;
    plan.repeats = program_.repeats;
    return plan;
  }

  const Graph& graph_;
  const Program program_;
  const Policy policy_;
  double device_seconds_ = 0;
  std::uint64_t least_bytes_ = UINT64_MAX;
  std::uint64_t most_bytes_ = UINT64_MAX;
  std::vector<Schedule> schedules_;
  std::optional<Plan> best_;  // Of those that were rehearsed.
  double best_measure_ = 0;
};

}  // namespace
}  // namespace detail

Plan compile(const Graph& graph, const Machine& machine, const CompileOptions& options) {
  return detail::Search(graph, machine, options).run();
}

}  // namespace sluice::graph
