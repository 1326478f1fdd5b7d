// A thread that is about to block plans. If the program goes on with other things, a worker is called to.
#include <ctime>

#include "graph/program.hpp"
#include "graph/sequence/sequencer.hpp"
#include "support/own_tasks.hpp"

namespace sluice::graph::detail {
namespace {

std::chrono::nanoseconds thread_time() noexcept {
  timespec now{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return std::chrono::seconds(now.tv_sec) + std::chrono::nanoseconds(now.tv_nsec);
}

}  // namespace

std::chrono::nanoseconds Sequencer::planning_time() {
  const Lock lock = locked();
  return planning_time_;
}

bool Sequencer::could_gain_from_plan() const noexcept {
  if (!gives_hints(options_.policy) || devices_.count() == 0 || unfinished_ < 2) return false;
  return devices_.count() > 1 || backlog_.room_bytes() > devices_.machine.capacity_bytes.front();
}

void Sequencer::accept_order() noexcept {
  horizon_.extend(backlog_.next_rank(), backlog_.unrequested());
  lanes().pace.firm_until = std::max(lanes().pace.firm_until, horizon_.end());
}

// This is asked when a task ends. Until then the devices have enough to do, and the window may be growing.
void Sequencer::consider_planning() noexcept {
  if (is_planning_ || !horizon_.is_worth_a_worker(blocked_ > 0)) return;
  if (!could_gain_from_plan()) return accept_order();
  if (worker_ == Planner::away) worker_ = Planner::wanted;
}

// It is a request, so that the context's destructor waits for it.
bool Sequencer::summon_planner(Lock& lock) {
  if (worker_ != Planner::wanted) return false;
  worker_ = Planner::summoned;
  const auto body = [this](const Launch& /*on*/) {
    Lock own = locked();
    if (!is_planning_ && horizon_.is_worth_a_worker(blocked_ > 0)) plan(own);
    advance(own);
  };
  const auto done = [this, self = shared_from_this()](const Status& /*outcome*/) {
    const Lock own = locked();
    worker_ = Planner::away;
  };
  try {
    const RequestOptions options{.name = sluice::detail::planning_task, .executor = workers()};
    lock.unlock();
    context().submit(Context::host(), {}, body, done, options);
    lock.lock();
  } catch (const std::bad_alloc&) {
    if (!lock) lock.lock();
    worker_ = Planner::away;
  }
  return true;
}

// Planning fails for want of memory, or if a device has shrunk below a task. The tasks then run as they
// stand.
void Sequencer::plan(Lock& lock) noexcept {
  if (!could_gain_from_plan()) return accept_order();
  is_planning_ = true;
  const std::chrono::nanoseconds start = thread_time();
  try {
    auto window = std::make_unique<Window>(context(), devices_, backlog_, window_.get());
    lock.unlock();
    window->compile(context(), options_.policy);
    lock.lock();
    window->impose(backlog_, lanes());
    leave_lost_devices(devices_, backlog_, lanes());
    horizon_.extend(window->end_rank(), backlog_.unrequested());
    const std::uint64_t tasks = window->end_rank() - window->first_rank();
    const bool is_outdated = horizon_.is_worth_a_worker(blocked_ > 0);
    lanes().pace.firm_until = window->first_rank() + (is_outdated ? 0 : tasks - tasks / 8);
    std::swap(window_, window);
    lock.unlock();
    window.reset();
    lock.lock();
  } catch (const std::exception&) {
    if (!lock) lock.lock();
    accept_order();
  }
  planning_time_ += thread_time() - start;
  is_planning_ = false;
}

}  // namespace sluice::graph::detail
