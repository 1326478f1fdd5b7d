#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <thread>

#include "graph/execute/lanes.hpp"
#include "graph/execute/simulated_host.hpp"
#include "graph/execute/submission.hpp"

namespace sluice::graph::detail {

// What is left of a timeout that began at `start`.
inline Timeout left_of(Timeout timeout, std::chrono::steady_clock::time_point start) {
  if (!timeout) return timeout;
  return *timeout - std::min(*timeout, std::chrono::steady_clock::now() - start);
}

// Where host bodies run.
struct HostOptions {
  std::optional<unsigned> workers;
  Simulator* simulator = nullptr;
};

// Requests jobs from a context, each as soon as its predecessors have released their grants. Nothing waits
// for a device: jobs are requested from the callbacks of earlier ones. One thread at a time makes requests,
// which keeps them in order, and the others only leave their news.
//
// run() and Sequence derive from it, and say what their jobs are. Its callbacks keep it alive.
class JobExecutor : public std::enable_shared_from_this<JobExecutor> {
 public:
  JobExecutor(const JobExecutor&) = delete;
  JobExecutor& operator=(const JobExecutor&) = delete;
  virtual ~JobExecutor() = default;

 protected:
  // Every function that is given one has it locked at its start and its end, and may let go in between.
  using Lock = std::unique_lock<std::mutex>;

  JobExecutor(Context& context, const HostOptions& host);

  // Does one thing, such as request_next(), or returns false if there is nothing to do.
  virtual bool step(Lock& lock) = 0;
  // With the lock held.
  virtual void describe(Job& job, Submission& submission) = 0;
  // These three are called with no lock held. A job's end can be heard before its release, on another thread,
  // and is all that is heard of one that was refused.
  virtual void launch(Job& job, const Launch& on) = 0;
  virtual void hear_release(Job& job, std::uint64_t serial) = 0;
  virtual void hear_end(Job& job, const Status& outcome) = 0;

  // Takes steps until there are none, unless another thread is doing so. Call it after any change.
  void advance(Lock& lock);
  bool request_next(Lock& lock);
  // Blocks the way that the context prefers, polling it if need be, until `is_over`. That is asked with the
  // lock held. If it does have to block, it calls `prepare` first. In a callback it gives Code::would_block.
  Status await(Lock& lock, Callback<bool()> is_over, Timeout timeout = {}, Callback<void()> prepare = {});

  [[nodiscard]] bool is_advancing() const noexcept { return advancer_ != std::thread::id(); }
  // Null if host bodies run in the context's callbacks, or on the simulator. It needs the lock.
  const Executor* workers();
  // From now on no thread may block here, so host tasks take no simulated time. The lock must not be held.
  void dismiss_simulated_host();
  [[nodiscard]] const Status& out_of_memory() const noexcept { return out_of_memory_; }
  [[nodiscard]] Context& context() const noexcept { return context_; }
  [[nodiscard]] Lock locked() { return Lock(mutex_); }
  [[nodiscard]] Lanes& lanes() noexcept { return lanes_; }

 private:
  struct Waiter : LooseHook<Waiter> {
    Callback<bool()> is_over;
    Grant latch;  // Of a datum whose flush the waiter blocks on.
  };

  void submit(Job& job, Place place);
  void prefetch(Place device, const Fetch& fetch) noexcept;
  bool wake_one(Lock& lock);
  Status block(const Waiter& waiter, const Data& latch, Timeout timeout);

  Context& context_;
  const std::optional<unsigned> worker_count_;
  const Status out_of_memory_;  // Made while there still is some.
  std::optional<SimulatedHost> simulated_host_;
  Submission submission_;  // Only for the thread that is advancing.

  std::mutex mutex_;  // Guards what follows, and the derived class's state.
  Lanes lanes_;
  Executor workers_;
  LooseList<Waiter, Waiter> waiters_;
  std::thread::id advancer_;
};

}  // namespace sluice::graph::detail
