#pragma once

#include <array>
#include <atomic>
#include <condition_variable>
#include <mutex>
#include <thread>

#include "dispatch/inbox.hpp"
#include "memory/file.hpp"
#include "support/intrusive.hpp"

namespace sluice::detail {

// Copies between mirrors and files, with no token held. Reads and writes each have a lane, and a thread that
// starts at its first job. In a context with no threads, and in one that is closing, the poller does the
// work.
class DiskQueue {
 public:
  struct Queued;
  // It comes back in a `disk_copied` letter.
  struct Job : ListHook<Queued> {
    bool is_write = false;
    void* mirror = nullptr;
    FileSpot on_disk;
    std::size_t size_bytes = 0;
    Status outcome;
  };

  DiskQueue(Inbox& inbox, Progress progress) noexcept
      : inbox_(inbox), has_threads_(progress == Progress::thread) {}
  DiskQueue(const DiskQueue&) = delete;
  DiskQueue& operator=(const DiskQueue&) = delete;
  ~DiskQueue() { stop_threads(); }

  // Quick, and safe with a token held. Needs an open Scope. Returns whether polling has come to be needed.
  bool add(Job& job);

  // These need no token.
  [[nodiscard]] bool needs_polling() const noexcept { return waiting_ > 0 && !has_threads_; }
  // Does one job of each lane, and returns whether there was any.
  bool poll();
  void stop_threads();

 private:
  struct Lane {
    List<Job, Queued> jobs;
    std::condition_variable has_work;
    std::thread thread;
  };

  void serve(Lane& lane);
  // Lets go of the lock.
  void run_oldest(Lane& lane, std::unique_lock<std::mutex>& lock);

  Inbox& inbox_;
  std::mutex mutex_;  // Guards what follows. The atomics are also read without it.
  std::atomic<bool> has_threads_;
  std::atomic<std::size_t> waiting_ = 0;
  std::array<Lane, 2> lanes_;
};

}  // namespace sluice::detail
