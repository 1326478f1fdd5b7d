#include "transfer/disk_queue.hpp"

#include "support/exception_text.hpp"
#include "support/failure.hpp"

namespace sluice::detail {

bool DiskQueue::add(Job& job) {
  Lane& lane = lanes_[job.is_write ? 1 : 0];
  const std::lock_guard lock(mutex_);
  try {
    if (has_threads_ && !lane.thread.joinable()) lane.thread = std::thread([this, &lane] { serve(lane); });
  } catch (const std::exception&) {
    job.outcome = failure(Code::io_error, [] {
      return Error(Code::io_error, "the thread for the disk could not start: " + exception_text());
    });
    inbox_.post({Mail::Kind::disk_copied, &job});
    return false;
  }
  lane.jobs.push_back(job);
  lane.has_work.notify_one();
  return ++waiting_ == 1 && !has_threads_;
}

bool DiskQueue::poll() {
  bool any = false;
  for (Lane& lane : lanes_) {
    std::unique_lock lock(mutex_);
    if (lane.jobs.empty()) continue;
    run_oldest(lane, lock);
    any = true;
  }
  return any;
}

void DiskQueue::stop_threads() {
  {
    const std::lock_guard lock(mutex_);
    has_threads_ = false;
  }
  for (Lane& lane : lanes_) {
    lane.has_work.notify_one();
    if (lane.thread.joinable()) lane.thread.join();
  }
}

void DiskQueue::serve(Lane& lane) {
  while (true) {
    std::unique_lock lock(mutex_);
    lane.has_work.wait(lock, [&] { return !lane.jobs.empty() || !has_threads_; });
    if (!has_threads_) return;
    run_oldest(lane, lock);
  }
}

void DiskQueue::run_oldest(Lane& lane, std::unique_lock<std::mutex>& lock) {
  Job& job = lane.jobs.front();
  lane.jobs.pop_front();
  --waiting_;
  lock.unlock();
  File& file = *job.on_disk.file;
  job.outcome = job.is_write ? file.write(job.on_disk.offset, job.mirror, job.size_bytes)
                             : file.read(job.on_disk.offset, job.mirror, job.size_bytes);
  const Scope scope;
  inbox_.post({Mail::Kind::disk_copied, &job});
}

}  // namespace sluice::detail
