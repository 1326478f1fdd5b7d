#include "graph/order/sweep.hpp"

namespace sluice::graph::detail {
namespace {

constexpr double least_half = 0.3;

// What changes at one rank.
struct Change {
  Bytes alive = 0;
  Bytes crossing = 0;  // What a cut just after it would load and store.
};

std::vector<Change> changes_along(const Part& part, const Order& order, std::vector<Sweep::Span>& spans) {
  std::vector<Sweep::Span> written(part.lives.size());
  for (Index rank = 0; rank < order.size(); ++rank) {
    const auto reach = [&](Sweep::Span& span) { span = {std::min(span.first, rank), rank}; };
    for (const Touch& touch : part.touches[order[rank]]) {
      reach(spans[touch.life]);
      if (touch.writes) reach(written[touch.life]);
    }
  }
  std::vector<Change> changes(order.size() + 1);
  for (Index life = 0; life < spans.size(); ++life) {
    const auto [first, last] = spans[life];
    const auto [size, wanted] = part.lives[life];
    changes[first].alive += size;
    changes[last + 1].alive -= size;
    changes[first].crossing += size;
    changes[last].crossing -= size;
    if (written[life].first == none) continue;
    changes[written[life].first].crossing += size;
    changes[wanted ? written[life].last : last].crossing -= size;
  }
  return changes;
}

template <class Gap>
double mean_gap(std::size_t tasks, Gap gap) {
  constexpr std::size_t samples = 128;
  constexpr std::size_t stride = 2'654'435'761;  // A prime, so that the samples fall in step with no loop.
  double sum = 0;
  for (std::size_t sample = 0; sample < samples; ++sample) sum += std::abs(gap(sample * stride % tasks));
  return sum / samples / static_cast<double>(tasks);
}

}  // namespace

Sweep::Sweep(const Part& part, Order tasks, Bytes capacity)
    : order(std::move(tasks)), rank(ranks_in(order)), spans(part.lives.size()) {
  const std::vector<Change> changes = changes_along(part, order, spans);
  const Index count = part.tasks();
  const Index margin = std::max<Index>(1, static_cast<Index>(count * least_half));
  Change sum;
  for (Index left = 1; left <= count; ++left) {
    sum.alive += changes[left - 1].alive;
    sum.crossing += changes[left - 1].crossing;
    overflow += static_cast<double>(std::max<Bytes>(0, sum.alive - capacity));
    if (left < margin || left > count - margin) continue;
    const double balance = static_cast<double>(left) * (count - left);
    const auto crossing = static_cast<double>(sum.crossing);
    if (crossing < cut.sparsity * balance) cut = {left, sum.crossing, crossing / balance};
  }
}

double Sweep::distance(const Sweep& other) const noexcept {
  return mean_gap(rank.size(),
                  [&](std::size_t task) { return static_cast<double>(rank[task]) - other.rank[task]; });
}

double Sweep::angle(const Sweep& other) const noexcept {
  const auto last = static_cast<double>(rank.size() - 1);
  return std::min(distance(other), mean_gap(rank.size(), [&](std::size_t task) {
                    return last - rank[task] - other.rank[task];
                  }));
}

}  // namespace sluice::graph::detail
