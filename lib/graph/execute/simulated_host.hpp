#pragma once

#include <atomic>
#include <chrono>
#include <deque>
#include <memory>
#include <mutex>
#include <thread>

#include "sluice/context.hpp"
#include "sluice/simulator.hpp"

namespace sluice::graph::detail {

// Runs host tasks in a simulation. A task holds its grant while its cost passes on the simulated host, and
// its body runs at the end of that. Meanwhile the context goes on reacting to its devices.
class SimulatedHost {
 public:
  explicit SimulatedHost(Simulator& simulator) : simulator_(simulator) {}

  // An executor for one request. Its first job is the body, and its second is `done`.
  Executor after(std::chrono::nanoseconds cost) {
    return [this, cost, began = std::make_shared<std::atomic<bool>>()](Callback<void()> job) {
      if (began->exchange(true)) return job();
      std::unique_lock lock(mutex_);
      if (is_dismissed_) {
        lock.unlock();
        return job();
      }
      bodies_.push_back(std::move(job));
      Simulator::launch(simulator_.host_stream(), cost,
                        [due = due_] { ++*due; });  // An effect may not call sluice.
    };
  }

  // Runs the bodies that wait, and from now on runs each at once.
  void dismiss() {
    std::unique_lock lock(mutex_);
    is_dismissed_ = true;
    while (!bodies_.empty()) {
      Callback<void()> body = take_first();
      lock.unlock();
      body();
      lock.lock();
    }
  }

  // The context knows nothing of the host's stream, so this moves the clock while its devices are idle.
  template <class Finished>
  void serve_until(Context& context, Finished finished) {
    for (bool devices_are_busy = true; !finished();) {
      if (Callback<void()> body = take_due()) {
        body();
        devices_are_busy = true;
      } else if (devices_are_busy) {
        devices_are_busy = context.poll();
      } else {
        if (!simulator_.step()) std::this_thread::yield();
        devices_are_busy = true;
      }
    }
  }

 private:
  Callback<void()> take_due() {
    const std::lock_guard lock(mutex_);
    if (*due_ == 0 || bodies_.empty()) return {};
    --*due_;
    return take_first();
  }

  Callback<void()> take_first() {
    Callback<void()> body = std::move(bodies_.front());
    bodies_.pop_front();
    return body;
  }

  Simulator& simulator_;
  // How many of the bodies have had their time. The simulator may outlive this object.
  const std::shared_ptr<std::atomic<std::size_t>> due_ = std::make_shared<std::atomic<std::size_t>>();
  std::mutex mutex_;  // Guards what follows.
  std::deque<Callback<void()>> bodies_;
  bool is_dismissed_ = false;
};

}  // namespace sluice::graph::detail
