#include "graph/execute/executor.hpp"

#include <algorithm>
#include <new>

#include "support/own_tasks.hpp"
#include "support/workers.hpp"

namespace sluice::graph::detail {
namespace {

Status no_memory_for_request() {
  return Error(Code::out_of_host_memory, "there was no host memory to make a request with");
}

}  // namespace

JobExecutor::JobExecutor(Context& context, const HostOptions& host)
    : context_(context),
      worker_count_(host.simulator ? 0 : host.workers),
      out_of_memory_(no_memory_for_request()) {
  if (host.simulator) simulated_host_.emplace(*host.simulator);
  lanes_.grow_to(context.device_count());
}

const Executor* JobExecutor::workers() {
  if (worker_count_ == 0U) return nullptr;
  if (!workers_) workers_ = sluice::detail::tbb_workers(worker_count_);
  return &workers_;
}

void JobExecutor::dismiss_simulated_host() {
  if (simulated_host_) simulated_host_->dismiss();
}

void JobExecutor::advance(Lock& lock) {
  if (is_advancing()) return;
  advancer_ = std::this_thread::get_id();
  while (wake_one(lock) || step(lock)) {
  }
  advancer_ = {};
  while (wake_one(lock)) {
  }
}

bool JobExecutor::request_next(Lock& lock) {
  Job* job = lanes_.take();
  if (!job) return false;
  const Place place = job->place;  // The job may end, and be reused, before submit() returns.
  try {
    submission_.flows.clear();
    describe(*job, submission_);
    submission_.options.executor = place.is_host() ? workers() : nullptr;
    lock.unlock();
    for (const Fetch& fetch : submission_.reminders) {
      if (context_.missing_bytes(place, {sluice::read(fetch.data)}) == 0) prefetch(place, fetch);
    }
    submit(*job, place);
    submission_.options.name = {};
    for (const Fetch& fetch : submission_.prefetches) prefetch(place, fetch);
  } catch (const std::bad_alloc&) {
    if (lock) lock.unlock();
    hear_end(*job, out_of_memory_);
  }
  submission_.reminders.clear();
  submission_.prefetches.clear();
  lock.lock();
  return true;
}

void JobExecutor::submit(Job& job, Place place) {
  std::unique_ptr<Executor> simulated;
  RequestOptions options = submission_.options;
  if (place.is_host() && simulated_host_) {
    simulated = std::make_unique<Executor>(simulated_host_->after(submission_.cost));
    options.executor = simulated.get();
  }
  const auto body = [this, &job, serial = job.serial](const Launch& on) {
    on.after_release([self = shared_from_this(), &job, serial] { self->hear_release(job, serial); });
    launch(job, on);
  };
  Done done = [self = shared_from_this(), &job, simulated = std::move(simulated)](const Status& outcome) {
    self->hear_end(job, outcome);
  };
  context_.submit(place, submission_.flows, body, std::move(done), options);
}

void JobExecutor::prefetch(Place device, const Fetch& fetch) noexcept try {
  context_.prefetch(device, {sluice::read(fetch.data).next_use(fetch.next_use)}, {}, submission_.options);
} catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): it was only a hint.
}

// A flush behind a writer waits for nobody else's requests, as wait_idle() would.
Status JobExecutor::await(Lock& lock, Callback<bool()> is_over, Timeout timeout, Callback<void()> prepare) {
  if (is_over()) return {};
  // A job that there was no memory to request is ended outside the context's callbacks, which refuse to
  // block.
  const bool would_wait_for_itself = advancer_ == std::this_thread::get_id();
  const auto start = std::chrono::steady_clock::now();
  Data latch;
  Waiter waiter;
  waiter.is_over = std::move(is_over);
  Status outcome;
  lock.unlock();
  try {
    latch = context_.temporary(0);
    Result<Grant> held = context_.acquire_blocking(Context::host(), {sluice::write(latch)},
                                                   {.name = sluice::detail::waiting_task});
    outcome = held.status();
    if (held) waiter.latch = std::move(*held);
  } catch (const std::bad_alloc&) {
    outcome = out_of_memory_;
  }
  if (outcome && would_wait_for_itself) outcome = out_of_memory_;
  if (outcome) {
    lock.lock();
    if (prepare) prepare();
    waiters_.push_back(waiter);
    advance(lock);
    lock.unlock();
    outcome = block(waiter, latch, left_of(timeout, start));
    lock.lock();
    if (!waiter.is_linked()) outcome = {};
    waiter.unlink();
    lock.unlock();
  }
  waiter.latch = {};
  latch = {};
  lock.lock();
  return outcome;
}

Status JobExecutor::block(const Waiter& waiter, const Data& latch, Timeout timeout) {
  if (!simulated_host_) return context_.flush_blocking(latch, timeout);
  const auto start = std::chrono::steady_clock::now();
  bool has_served = false;
  simulated_host_->serve_until(context_, [&] {
    const Lock lock(mutex_);
    if (!waiter.is_linked()) return true;
    return std::exchange(has_served, true) && timeout && std::chrono::steady_clock::now() - start >= *timeout;
  });
  return context_.flush_blocking(latch, timeout ? Timeout(0) : timeout);
}

bool JobExecutor::wake_one(Lock& lock) {
  const auto waiter = std::ranges::find_if(waiters_, [](Waiter& each) { return each.is_over(); });
  if (waiter == waiters_.end()) return false;
  Grant latch = std::move(waiter->latch);
  waiter->unlink();
  lock.unlock();
  latch.release_now();
  lock.lock();
  return true;
}

}  // namespace sluice::graph::detail
