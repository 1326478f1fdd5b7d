#include "coherence/herald.hpp"

#include <utility>

#include "coherence/registry.hpp"

namespace sluice::detail {

// Another thread may already have destroyed the datum, unless the news itself keeps it alive.
SLUICE_RARE void Herald::spread(Datum& datum, const News& news) {
  if (news.value_lost && !lifetime_.is_closing()) {
    const std::lock_guard lock(mutex_);
    lost_data_.emplace_back(datum.shape().name());
  }
  for (Subscriber* next = news.woken; next;) {
    Subscriber* woken = std::exchange(next, next->next_subscriber);
    woken->inbox.post({Mail::Kind::resume, woken});
  }
  for (const DeviceId reviewer : news.reviewers) inbox_of(reviewer).post({Mail::Kind::review, &datum});
  if (news.asks_for_mirror) host_->post({Mail::Kind::mirror_wanted, &datum});
  if (news.value_lost) datum.end_review();
  if (news.unreferenced) {
    lifetime_.defer_chore([this, &datum] {
      if (datum.has_reduction() || datum.has_family()) on_gone(datum);
      registry_.destroy(datum);
      lifetime_.release();
    });
  }
}

std::vector<std::string> Herald::lost_data() {
  const std::lock_guard lock(mutex_);
  return {lost_data_.begin(), lost_data_.end()};
}

}  // namespace sluice::detail
