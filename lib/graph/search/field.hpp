#pragma once

#include <memory>

#include "graph/search/budget.hpp"
#include "graph/search/scale.hpp"

namespace sluice::graph::detail {

// One way to run a schedule.
struct Candidate {
  [[nodiscard]] bool beats(const Candidate& other) const noexcept {
    return weight < other.weight && modelled.moved_bytes <= other.modelled.moved_bytes;
  }

  std::shared_ptr<const Schedule> schedule;
  double reserve = 0;  // The share of each device that its planned evictions keep empty.
  Outcome modelled = {};
  double busiest_link_seconds = 0;
  double weight = 0;
};

// The best few schedules that have been proposed, as the cache model and the time model rank them.
class Field {
 public:
  // Those that move over `most_bytes` come last.
  Field(const Program& program, Budget& budget, std::uint64_t most_bytes = UINT64_MAX);

  // Tries it with a reserve that suits most.
  void enter(Schedule schedule);
  // Tries the leading schedule with other reserves, as far as the budget goes.
  void tune_leader();

  // Best first.
  [[nodiscard]] std::span<const Candidate> candidates() const noexcept { return candidates_; }
  [[nodiscard]] const Candidate& leader() const noexcept { return candidates_.front(); }
  [[nodiscard]] const Scale& scale() const noexcept { return scale_; }
  // Whether looking further, for so many seconds, could pay.
  [[nodiscard]] bool is_worth(double seconds) const noexcept;
  // What the models make of it. This is not charged to the budget.
  [[nodiscard]] Candidate model(std::shared_ptr<const Schedule> schedule, double reserve) const;

 private:
  void rank(Candidate candidate);
  [[nodiscard]] std::span<const double> reserves() const noexcept;

  const Program& program_;
  Budget& budget_;
  const Scale scale_;
  const std::uint64_t most_bytes_;
  std::vector<Candidate> candidates_;
  std::vector<std::weak_ptr<const Schedule>> tuned_;
};

}  // namespace sluice::graph::detail
