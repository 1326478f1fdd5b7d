#include "graph/search/budget.hpp"

#include <algorithm>

#include "graph/rehearsal.hpp"

namespace sluice::graph::detail {
namespace {

constexpr double allowed_per_task = 14e-6;
constexpr double allowed_in_window = 4e-6;  // Its plan is used once, and some of its tasks are planned again.
constexpr double allowed_on_several = 1.7;  // Times as much, since there is a placement to find too.
constexpr Index least_tasks = 3000;         // A smaller graph is allowed as much as this.
constexpr double most_allowed = 3;
constexpr double rehearsals_for_small_graph = 8;
constexpr double too_little_to_weigh = 1e-3;

// Fitted on the machine in docs/reference/performance.md.
constexpr double modelling_per_use = 0.12e-6;
constexpr double rehearsal_per_task = 2e-6;
constexpr double rehearsal_per_use = 1.2e-6;
constexpr double rehearsal_per_mixed_use = 3e-6;
constexpr double rehearsal_on_several = 1.5;
constexpr double ordering_per_step = 12e-9;

double allowance(const Program& program) {
  if (program.is_window) return allowed_in_window * program.tasks();
  return std::min(allowed_per_task * std::max(program.tasks(), least_tasks), most_allowed);
}

bool has_mixed_sizes(const Program& program) {
  return std::ranges::adjacent_find(program.size_bytes, std::not_equal_to()) != program.size_bytes.end();
}

}  // namespace

Budget::Budget(const Program& program)
    : left_(allowance(program) * (program.host() > 1 ? allowed_on_several : 1)) {
  const auto uses = static_cast<double>(program.uses.items().size());
  const double per_use = has_mixed_sizes(program) ? rehearsal_per_mixed_use : rehearsal_per_use;
  modelling_ = modelling_per_use * uses;
  rehearsal_ = (rehearsal_per_task * program.tasks() + per_use * uses) *
               (program.host() > 1 ? rehearsal_on_several : 1) *
               static_cast<double>(runs_in_rehearsal(program.repeats));
  if (is_small(program) && !program.is_window) {
    left_ = std::max(left_, rehearsals_for_small_graph * rehearsal_);
  }
}

double Budget::ordering(double steps) noexcept { return ordering_per_step * steps; }

bool Budget::affords(double seconds, double possible_saving) const noexcept {
  return has(seconds) && seconds <= std::max(possible_saving, too_little_to_weigh);
}

}  // namespace sluice::graph::detail
