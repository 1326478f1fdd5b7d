// The search for a plan. Schedules are proposed, two cheap models rank them, and the best few are rehearsed.
#include "graph/annotate.hpp"
#include "graph/atoms.hpp"
#include "graph/commuting.hpp"
#include "graph/lowering.hpp"
#include "graph/offered_order.hpp"
#include "graph/rehearsal.hpp"
#include "graph/search/contest.hpp"
#include "graph/search/proposals.hpp"

namespace sluice::graph {
namespace detail {
namespace {

// A schedule that is this far ahead of program order's model is taken to beat it, whatever the models miss.
constexpr double clearly_fewer_bytes = 0.7;
constexpr double clearly_quicker = 0.9;
constexpr double quicker = 0.95;
constexpr double no_slower = 1.01;

Plan without_search(const Graph& graph, const Program& program, const Schedule& schedule, Policy policy) {
  Plan plan = annotate(graph, program, schedule, policy, 0);
  plan.planned = policy != Policy::adaptive;
  if (is_rehearsable(program.tasks(), program.repeats)) rehearse(graph, program.machine, plan);
  return plan;
}

class Search {
 public:
  Search(const Graph& graph, const Program& program, Policy policy, Schedule given)
      : program_(program),
        budget_(program),
        given_(program, budget_),
        contest_(graph, program, policy, budget_) {
    given_.enter(std::move(given));
  }

  Plan keep_order() && {
    settle_given_order();
    return std::move(contest_).winner_or(given_.leader());
  }

  Plan reorder(std::optional<Order> offered) && {
    // The given order is settled from a budget of its own, so that it comes to the plan of Policy::hints.
    Budget proposing = budget_;
    proposing.spend(budget_.modelling());
    const Candidate floor = given_.model(given_.leader().schedule, 0);
    Field rivals(program_, proposing, given_.leader().modelled.moved_bytes);
    if (offered) rivals.enter(schedule_in(program_, std::move(*offered)));
    rivals.tune_leader();
    propose(program_, proposing, rivals);
    const double proposing_seconds = budget_.left() - proposing.left();

    const Candidate& rival = rivals.leader();
    if (is_clear_win(rival.modelled, floor)) {
      budget_.spend(proposing_seconds);
      if (budget_.has(budget_.rehearsal())) contest_.enter(rival, contest_.likeliest_style());
      contest_.enter_while_it_pays(rivals.candidates());
      if (contest_.has_winner() && !is_clear_win(contest_.best_outcome(), floor)) settle_given_order();
      return std::move(contest_).winner_or(rival);
    }
    settle_given_order();
    contest_.bar_more_traffic();
    budget_.spend(proposing_seconds);
    const bool leads = rival.beats(given_.leader());
    if (leads && contest_.has_winner()) contest_.enter(rival, contest_.likeliest_style());
    contest_.enter_while_it_pays(rivals.candidates());
    return std::move(contest_).winner_or(leads ? rival : given_.leader());
  }

 private:
  void settle_given_order() {
    given_.tune_leader();
    if (needs_no_rehearsal()) return;
    const Candidate& leader = given_.leader();
    contest_.enter(leader, Style::paced);
    contest_.enter(leader, Style::planned);
    if (contest_.might_lose_to_no_hints(*leader.schedule)) contest_.enter(leader, Style::unhinted);
    contest_.enter_while_it_pays(given_.candidates());
  }

  // With nothing to evict and nobody to wait for, the models miss nothing.
  [[nodiscard]] bool needs_no_rehearsal() const {
    return program_.data_fit && program_.host() == 1 && !program_.repeats &&
           !budget_.affords(budget_.rehearsal(), 0);
  }

  // `floor` is the given order with no reserve, which moves the least that it can.
  bool is_clear_win(const Outcome& rival, const Candidate& floor) {
    if (is_small(program_) || program_.repeats || needs_no_rehearsal()) return false;
    if (rival.moved_bytes > floor.modelled.moved_bytes) return false;
    const bool moves_far_less = static_cast<double>(rival.moved_bytes) <
                                clearly_fewer_bytes * static_cast<double>(floor.modelled.moved_bytes);
    if (!program_.has_costs) return moves_far_less;
    const double least_seconds = std::max(floor.busiest_link_seconds, given_.scale().ideal().seconds);
    if (moves_far_less && rival.seconds < no_slower * least_seconds) return true;
    given_.tune_leader();
    return rival.seconds < (moves_far_less ? quicker : clearly_quicker) * given_.leader().modelled.seconds;
  }

  const Program& program_;
  Budget budget_;
  Field given_;  // Program order, or under Policy::hints the caller's.
  Contest contest_;
};

Plan search(const Graph& graph, const Program& program, Policy policy, std::optional<Order> offered = {}) {
  const bool reorders = policy == Policy::reorder && program.host() > 0 && program.tasks() > 0;
  Schedule given = schedule_in(program, offered && !reorders ? *offered : identity(program.tasks()));
  if (!gives_hints(policy) || program.host() == 0) return without_search(graph, program, given, policy);
  Search search(graph, program, policy, std::move(given));
  return reorders ? std::move(search).reorder(std::move(offered)) : std::move(search).keep_order();
}

// Each order of the commuting updates makes a graph of its own.
Plan search_lowered(const Graph& graph, const Machine& machine, const CompileOptions& options,
                    Extent extent) {
  const auto plan_in = [&](const Order& order) {
    const Graph plain = lowered(graph, order, extent);
    return raised(search(plain, Program(plain, machine, extent), options.policy), graph, order);
  };
  // Program order comes first, because it names the faults by their own ids.
  Plan best = plan_in(identity(static_cast<Index>(graph.tasks.size())));
  const auto try_order = [&](const Order& order) {
    Plan rival = plan_in(order);
    if (options.policy != Policy::reorder || is_better(graph, rival, best)) best = std::move(rival);
  };
  if (!options.order.empty()) try_order(checked_order(graph, options.order));
  if (options.policy != Policy::reorder) return best;
  if (const std::optional<Order> order = commuting_order(graph, machine, extent)) try_order(*order);
  return best;
}

Plan search_split(const Graph& graph, const Machine& machine, const CompileOptions& options) {
  const Extent extent = options.repeats ? Extent::one_round : Extent::whole;
  if (needs_lowering(graph)) return search_lowered(graph, machine, options, extent);
  const Program program(graph, machine, extent);
  if (options.order.empty()) return search(graph, program, options.policy);
  return search(graph, program, options.policy, checked_order(graph, options.order));
}

bool is_near_its_bodies(const Graph& graph, const Machine& machine, const Plan& plan) {
  constexpr double near = 1.1;
  std::chrono::nanoseconds bodies{};
  for (const Task& task : graph.tasks) bodies += task.cost / machine.capacity_bytes.size();
  return *plan.prediction.duration <= near * bodies;
}

// Neither split tells the whole truth about slices, so their plans are rehearsed on the graph as it is,
// beside that with no hints.
Plan search_atoms(const Graph& graph, const Machine& machine, const CompileOptions& options) {
  constexpr std::size_t rehearsals_of_parts = 10;  // In units of a plain graph's.
  const auto plan_on = [&](const Atoms& atoms, const CompileOptions& how) {
    return atoms.joined(search_split(atoms.split(), machine, how));
  };
  const Atoms exact(graph);
  const std::optional<Atoms> coarse = gives_hints(options.policy) ? exact.by_writes(machine) : std::nullopt;
  if (!coarse) return plan_on(exact, options);
  const bool has_two_splits = coarse->leaves_room_on(machine);
  Plan best = plan_on(has_two_splits ? *coarse : exact, options);
  if (!is_rehearsable(rehearsals_of_parts * graph.tasks.size(), options.repeats) ||
      !rehearse(graph, machine, best)) {
    return best;
  }
  const auto enter = [&](Plan rival) {
    if (rehearse(graph, machine, rival) && is_better(graph, rival, best)) best = std::move(rival);
  };
  if (has_two_splits && !is_near_its_bodies(graph, machine, best)) enter(plan_on(exact, options));
  CompileOptions unhinted{.policy = Policy::lru, .repeats = options.repeats};
  if (options.policy != Policy::reorder) unhinted.order = options.order;
  enter(plan_on(exact, unhinted));
  return best;
}

}  // namespace
}  // namespace detail

Plan compile(const Graph& graph, const Machine& machine, const CompileOptions& options) {
  if (!detail::needs_splitting(graph)) return detail::search_split(graph, machine, options);
  return detail::search_atoms(graph, machine, options);
}

}  // namespace sluice::graph
