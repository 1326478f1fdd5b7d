#include "graph/search/contest.hpp"

#include <algorithm>

#include "graph/annotate.hpp"
#include "graph/rehearsal.hpp"

namespace sluice::graph::detail {
namespace {

using Seconds = std::chrono::duration<double>;

constexpr double as_quick = 1.01;

Outcome outcome_of(const Prediction& prediction) {
  return {prediction.moved_bytes(), Seconds(prediction.duration.value()).count()};
}

}  // namespace

Contest::Contest(const Graph& graph, const Program& program, Policy policy, Budget& budget)
    : graph_(graph),
      program_(program),
      policy_(policy),
      budget_(budget),
      scale_(program, program.has_costs) {}

void Contest::enter(const Candidate& candidate, Style style) {
  const Entry entry = entry_for(candidate, style);
  if (!is_rehearsable(program_.tasks(), program_.repeats) || std::ranges::count(entries_, entry) > 0) return;
  // Traffic that hides behind the bodies is still worth losing.
  const bool moves_less = best_ && candidate.modelled.moved_bytes < best_outcome().moved_bytes / 10 * 9;
  if (best_ && scale_.is_near_ideal(best_weight_) && !moves_less) return;
  // The models are a planned run at its best.
  const bool is_foreseen = style == Style::planned && !program_.repeats && program_.host() == 1;
  if (best_ && is_foreseen && scale_.weigh(candidate.modelled, entry.reserve) >= best_weight_) return;
  entries_.push_back(entry);
  budget_.spend(budget_.rehearsal());
  Plan plan = plan_for(entry);
  if (!rehearse(graph_, program_.machine, plan)) return;
  if (plan.prediction.moved_bytes() > most_bytes_) return;
  const double weight =
      scale_.weigh(outcome_of(plan.prediction), style == Style::paced ? enough_headroom : entry.reserve);
  if (best_ && weight >= best_weight_) return;
  best_ = std::move(plan);
  best_weight_ = weight;
}

void Contest::enter_while_it_pays(std::span<const Candidate> candidates) {
  for (const Candidate& candidate : candidates) {
    for (const Style style : {Style::planned, Style::paced}) {
      if (!best_ || !budget_.affords(budget_.rehearsal(), scale_.possible_saving(best_weight_))) return;
      enter(candidate, style);
    }
  }
}

bool Contest::might_lose_to_no_hints(const Schedule& schedule) const {
  if (!best_ || !program_.has_costs) return false;
  if (program_.repeats) return true;
  const Prediction copies = forecast(program_, schedule, Policy::lru, 0).prediction;
  const double least_seconds = std::max(scale_.ideal().seconds, scale_.link_seconds(copies.loaded_bytes));
  return best_outcome().seconds > as_quick * least_seconds;
}

void Contest::bar_more_traffic() noexcept {
  if (best_) most_bytes_ = best_->prediction.moved_bytes();
}

// Planned evictions are only on time if the device starts empty, and waits for no other.
Style Contest::likeliest_style() const noexcept {
  const bool is_foreseeable = program_.host() == 1 && !program_.is_window;
  return program_.repeats || (program_.has_costs && !is_foreseeable) ? Style::paced : Style::planned;
}

Outcome Contest::best_outcome() const { return outcome_of(best_->prediction); }

Plan Contest::winner_or(const Candidate& fallback) && {
  if (best_) return std::move(*best_);
  Plan plan = plan_for(entry_for(fallback, likeliest_style()));
  plan.prediction.duration = std::chrono::round<std::chrono::nanoseconds>(Seconds(fallback.modelled.seconds));
  return plan;
}

// A planned eviction would not know what the run before had left.
Contest::Entry Contest::entry_for(const Candidate& candidate, Style style) const {
  return {candidate.schedule, style == Style::planned && !program_.repeats ? candidate.reserve : 0, style};
}

Plan Contest::plan_for(const Entry& entry) const {
  const Policy policy = entry.style == Style::unhinted ? Policy::lru : policy_;
  Plan plan = annotate(graph_, program_, *entry.schedule, policy, entry.reserve);
  plan.planned = entry.style != Style::paced;
  return plan;
}

}  // namespace sluice::graph::detail
