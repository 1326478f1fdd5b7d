// The search for a plan. Schedules are grown at several fills, and each is tried with several reserves. The
// cache model ranks them all, and the best few are rehearsed, which also sees fragmentation and time. Both
// stages have a budget in tasks, so a large graph gets fewer tries and compile time stays near linear.
#include <algorithm>
#include <array>
#include <numeric>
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
// With no costs there is no telling what overlap would gain, so it may only cost this much traffic.
constexpr double traffic_for_overlap = 0.02;

struct Candidate {
  std::size_t schedule = 0;
  double reserve = 0;
  std::uint64_t moved_bytes = 0;
  double estimate = 0;  // Lower is better.
};

class Search {
 public:
  Search(const Graph& graph, const Machine& machine, Policy policy)
      : graph_(graph), program_(graph, machine), policy_(policy) {
    for (Index task = 0; task < program_.tasks(); ++task) {
      if (program_.required_place[task] != program_.host()) device_seconds_ += program_.seconds[task];
    }
  }

  Plan run() {
    make_schedules();
    const std::size_t rehearsals = std::min(rehearsed_tasks / (program_.tasks() + 1), most_rehearsals);
    Plan best;
    if (rehearsals >= 2) best = plan_for({});
    const bool rehearsed = rehearsals >= 2 && rehearse(graph_, program_.machine, best);
    if (policy_ == Policy::lru || program_.host() == 0) return best.steps.empty() ? plan_for({}) : best;

    std::vector<Candidate> candidates = model_candidates();
    if (!rehearsed) return plan_for(candidates.front());
    std::uint64_t most_bytes = best.prediction.moved_bytes();
    double best_reserve = 0;
    const auto try_out = [&](const Candidate& candidate) {
      Plan plan = plan_for(candidate);
      if (!rehearse(graph_, program_.machine, plan) || plan.prediction.moved_bytes() > most_bytes) return;
      if (measure(plan, candidate.reserve) >= measure(best, best_reserve)) return;
      best = std::move(plan);
      best_reserve = candidate.reserve;
    };
    // Program order is settled first, as Policy::hints would settle it, and sets the bar for the rest.
    for (const Candidate& candidate : candidates) {
      if (candidate.schedule == 0 && candidate.reserve > 0) try_out(candidate);
    }
    most_bytes = best.prediction.moved_bytes();
    std::erase_if(candidates, [](const Candidate& candidate) { return candidate.schedule == 0; });
    candidates.resize(std::min({candidates.size(), rehearsals - 1, is_timed() ? most_rehearsals : 3}));
    for (const Candidate& candidate : candidates) {
      if (!is_near_ideal(best)) try_out(candidate);
    }
    return best;
  }

 private:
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
        schedules_.front().place = dealt.place;
        schedules_.front().rough_seconds = dealt.rough_seconds;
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
    for (std::size_t schedule = 0; schedule < schedules_.size(); ++schedule) {
      for (const double reserve : std::span(reserves).first(schedule == 0 ? 2 : tries)) {
        const Prediction prediction = forecast(program_, schedules_[schedule], policy_, reserve).prediction;
        if (!candidates.empty() && prediction.moved_bytes() > candidates.front().moved_bytes) continue;
        candidates.push_back({schedule, reserve, prediction.moved_bytes(),
                              estimate(schedules_[schedule], prediction, reserve)});
        least_bytes_ = std::min(least_bytes_, prediction.moved_bytes());
      }
    }
    std::ranges::sort(candidates, {}, [](const Candidate& each) {
      return std::tuple(each.estimate, each.schedule, each.reserve);
    });
    return candidates;
  }

  [[nodiscard]] Plan plan_for(const Candidate& candidate) const {
    return annotate(graph_, program_, schedules_[candidate.schedule], policy_, candidate.reserve);
  }

  const Graph& graph_;
  const Program program_;
  const Policy policy_;
  double device_seconds_ = 0;
  std::uint64_t least_bytes_ = UINT64_MAX;
  std::vector<Schedule> schedules_;
};

}  // namespace
}  // namespace detail

Plan compile(const Graph& graph, const Machine& machine, const CompileOptions& options) {
  return detail::Search(graph, machine, options.policy).run();
}

}  // namespace sluice::graph
