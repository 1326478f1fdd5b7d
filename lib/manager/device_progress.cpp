// Who notices that a device's work has ended, and how a device is closed.
#include "manager/core.hpp"
#include "manager/device.hpp"

namespace sluice::detail {

void Device::start_thread() {
  thread_ = std::thread([this] { run_thread(); });
}

void Device::stop_thread() {
  stopping_ = true;
  wake_up_.notify();
  if (thread_.joinable()) thread_.join();
}

void Device::run_thread() {
  backend_->adopt_thread();
  Patience patience;
  while (!stopping_) {
    if (!needs_polling()) {
      wake_up_.sleep_unless([&] { return stopping_ || needs_polling(); });
      patience.reset();
    } else if (poll(&patience)) {
      patience.reset();
    } else {
      backend_->idle(patience.next());
    }
  }
}

bool Device::poll(const Patience* own_thread) {
  const Scope scope;
  bool moved = false;
  if (staged_operations_.load() > 0) {
    std::vector<Stager::Job> ended;
    moved = stager_.pump(ended);
    for (Stager::Job& job : ended) {
      static_cast<Operation*>(job.tag)->staging_outcome = std::move(job.outcome);
      post({Mail::Kind::staged, job.tag});
    }
  }
  moved |= token_.has_mail();
  if (token_.looks_held() || !try_enter()) {
    std::this_thread::yield();
    return true;  // Nothing was looked at, so this is no reason to wait for the device.
  }
  polled_.store(true, std::memory_order_relaxed);
  poll_is_due_ = false;
  backend_->group_calls([&] { moved |= look_at_work(); });
  poll_is_due_ = gathers_copies_ && own_thread && (moved || own_thread->is_eager());
  note_need_for_polling();
  polled_.store(false, std::memory_order_relaxed);
  leave();
  return moved;
}

bool Device::look_at_work() {
  bool moved = fetcher.issue_gathered();
  moved |= in_flight.poll();
  if (!moved && waiters.needs_sweep()) {
    waiters.sweep();
    moved = true;
  }
  settle();
  return moved;
}

void Device::announce_work() {
  wake_up_.notify();
  core().announce_work();
}

void Device::call_for_relief() { announce_work(); }

bool Device::try_close() {
  const Visit visit(*this);
  if (!in_flight.empty() || pool.is_swapping() || !live_.empty()) return false;
  for (Copy* copy : residency.all()) residency.drop(*copy);
  return true;
}

void Device::free_memory() {
  stager_.free_buffer();
  const Visit visit(*this);
  pool.close();
}

}  // namespace sluice::detail
