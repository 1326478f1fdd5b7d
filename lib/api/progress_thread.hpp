#pragma once

#include <atomic>
#include <thread>

#include "backend/patience.hpp"
#include "place/device.hpp"

namespace sluice::detail {

// Polls one device while it has work in flight, and sleeps while it has none.
class ProgressThread {
 public:
  explicit ProgressThread(Device& device) : device_(device), thread_([this] { run(); }) {}
  ProgressThread(const ProgressThread&) = delete;
  ProgressThread& operator=(const ProgressThread&) = delete;
  ~ProgressThread() {
    stopping_ = true;
    device_.work_signal().notify();
    thread_.join();
  }

 private:
  void run() {
    const Driver driver = device_.driver();
    driver.adopt_thread();
    Patience patience;
    while (!stopping_) {
      if (!device_.needs_polling()) {
        device_.work_signal().sleep_unless([&] { return stopping_ || device_.needs_polling(); });
        patience.reset();
      } else if (device_.poll(&patience)) {
        patience.reset();
      } else {
        driver.idle(patience.next());
      }
    }
  }

  Device& device_;
  std::atomic<bool> stopping_ = false;
  std::thread thread_;
};

}  // namespace sluice::detail
