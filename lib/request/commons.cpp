#include "request/commons.hpp"

namespace sluice::detail {

SLUICE_RARE void Commons::announce_work() {
  if (options_.progress == Progress::thread && !is_closing()) return;
  signal_.notify();
  if (!options_.on_work || is_closing()) return;
  defer_chore([this] {
    ++running_hooks_;
    try {
      if (!is_closing()) options_.on_work();
    } catch (...) {
      note_unheard(
          failure(Code::task_failed, [] { return Error(Code::task_failed, "the on_work hook threw"); }));
    }
    --running_hooks_;
  });
}

SLUICE_RARE void Commons::note_unheard(const Status& failure) {
  const std::lock_guard lock(mutex_);
  if (unheard_.ok()) unheard_ = failure;
}

Status Commons::take_unheard() {
  const std::lock_guard lock(mutex_);
  return std::exchange(unheard_, {});
}

}  // namespace sluice::detail
