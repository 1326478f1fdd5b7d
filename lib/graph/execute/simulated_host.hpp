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
      Simulator::launch(simulator_.host_stream(), cost, [this, body = std::move(job)]() mutable {
        const std::lock_guard lock(mutex_);
        due_.push_back(std::move(body));  // A kernel's effect may not call sluice.
      });
    };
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
    if (due_.empty()) return {};
    Callback<void()> body = std::move(due_.front());
    due_.pop_front();
    return body;
  }

  Simulator& simulator_;
  std::mutex mutex_;  // Guards the next.
  std::deque<Callback<void()>> due_;
};

}  // namespace sluice::graph::detail
