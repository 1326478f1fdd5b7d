#include "graph/search/field.hpp"

#include <algorithm>
#include <array>

#include "graph/rehearsal.hpp"
#include "graph/time_model.hpp"

namespace sluice::graph::detail {
namespace {

// Most promising first.
constexpr std::array reserves_for_time = {0.09, 0.2, 0.05, 0.3, 0.025, 0.45, 0.0};
constexpr std::array reserves_for_traffic = {0.05, 0.0, 0.125};
constexpr std::array no_reserve = {0.0};
constexpr std::size_t reserves_always_tried = 2;
constexpr std::size_t most_candidates = 10;
// Devices also wait for each other's links, which the time model does not see.
constexpr double contended_share = 0.04;

}  // namespace

// On several devices traffic alone would favour a schedule in which they take turns.
Field::Field(const Program& program, Budget& budget, std::uint64_t most_bytes)
    : program_(program),
      budget_(budget),
      scale_(program, program.has_costs || program.host() > 1),
      most_bytes_(most_bytes) {}

void Field::enter(Schedule schedule) {
  const auto is_same = [&](const Candidate& other) { return *other.schedule == schedule; };
  if (std::ranges::any_of(candidates_, is_same)) return;
  rank(model(std::make_shared<const Schedule>(std::move(schedule)), reserves().front()));
}

void Field::tune_leader() {
  if (candidates_.empty()) return;
  const std::shared_ptr<const Schedule> leader = candidates_.front().schedule;
  if (std::ranges::any_of(tuned_, [&](const auto& tuned) { return tuned.lock() == leader; })) return;
  tuned_.push_back(leader);
  for (std::size_t index = 1; index < reserves().size(); ++index) {
    const bool is_due = index < reserves_always_tried && is_rehearsable(program_.tasks(), program_.repeats);
    if (!is_due && !is_worth(budget_.modelling())) return;
    rank(model(leader, reserves()[index]));
  }
}

bool Field::is_worth(double seconds) const noexcept {
  if (candidates_.empty()) return budget_.has(seconds);
  const double weight = candidates_.front().weight;
  return !scale_.is_near_ideal(weight) && budget_.affords(seconds, scale_.possible_saving(weight));
}

Candidate Field::model(std::shared_ptr<const Schedule> schedule, double reserve) const {
  const Forecast future = forecast(program_, *schedule, Policy::hints, reserve);
  const Prediction& copies = future.prediction;
  const Outcome outcome{copies.moved_bytes(), modelled_seconds(program_, *schedule, future)};
  const double contention =
      program_.host() > 1 ? contended_share * scale_.link_seconds(outcome.moved_bytes) : 0;
  return {std::move(schedule), reserve, outcome,
          scale_.link_seconds(std::max(copies.loaded_bytes, copies.stored_bytes)),
          scale_.weigh(outcome, reserve) + contention};
}

void Field::rank(Candidate candidate) {
  budget_.spend(budget_.modelling());
  const auto key = [&](const Candidate& each) {
    return std::pair(each.modelled.moved_bytes > most_bytes_, each.weight);
  };
  const auto place = std::ranges::upper_bound(candidates_, key(candidate), {}, key);
  candidates_.insert(place, std::move(candidate));
  if (candidates_.size() > most_candidates) candidates_.pop_back();
}

std::span<const double> Field::reserves() const noexcept {
  if (program_.data_fit) return no_reserve;
  if (program_.has_costs) return reserves_for_time;
  return reserves_for_traffic;
}

}  // namespace sluice::graph::detail
