#pragma once

#include <optional>

#include "graph/search/field.hpp"

namespace sluice::graph::detail {

// How a plan tells its devices what to evict.
enum class Style : std::uint8_t {
  planned,   // By marking the cache model's victims.
  paced,     // By true next uses, from which they pace themselves.
  unhinted,  // Not at all.
};

// Rehearses plans, which shows what the models miss, and keeps the best.
class Contest {
 public:
  Contest(const Graph& graph, const Program& program, Policy policy, Budget& budget);

  // Rehearses it, unless it has been or has no hope of winning.
  void enter(const Candidate& candidate, Style style);
  // Enters each in both hinted styles, for as long as that could pay.
  void enter_while_it_pays(std::span<const Candidate> candidates);
  // Whether a run with no hints might be quicker than the best.
  [[nodiscard]] bool might_lose_to_no_hints(const Schedule& schedule) const;
  // From now on, a plan that moves more than the best so far cannot win.
  void bar_more_traffic() noexcept;

  [[nodiscard]] Style likeliest_style() const noexcept;
  [[nodiscard]] bool has_winner() const noexcept { return best_.has_value(); }
  [[nodiscard]] Outcome best_outcome() const;
  // The best, or else `fallback` with what the models predict.
  Plan winner_or(const Candidate& fallback) &&;

 private:
  struct Entry {
    std::shared_ptr<const Schedule> schedule;
    double reserve;
    Style style;
    bool operator==(const Entry&) const = default;
  };

  [[nodiscard]] Entry entry_for(const Candidate& candidate, Style style) const;
  [[nodiscard]] Plan plan_for(const Entry& entry) const;

  const Graph& graph_;
  const Program& program_;
  const Policy policy_;
  Budget& budget_;
  const Scale scale_;
  std::vector<Entry> entries_;
  std::uint64_t most_bytes_ = UINT64_MAX;
  std::optional<Plan> best_;
  double best_weight_ = 0;
};

}  // namespace sluice::graph::detail
