// The host back end. Each stream is a thread, started at its first work.
#include "sluice/host.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <atomic>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

#include "backend/elastic_pages.hpp"
#include "backend/patience.hpp"
#include "backend/soft_stream.hpp"
#include "support/exception_text.hpp"

namespace sluice {
namespace detail {
namespace {

class HostBackend final : public Backend {
 public:
  explicit HostBackend(const HostDeviceOptions& options) : options_(options) {
    check_stream_count(options.compute_streams);
    while (streams_.size() < route_streams + options.compute_streams) {
      streams_.emplace_back(*this, streams_.size());
    }
  }

  ~HostBackend() override {
    {
      const std::lock_guard lock(mutex_);
      closing_ = true;
    }
    for (Worker& stream : streams_) stream.has_work.notify_one();
    for (Worker& stream : streams_) {
      if (stream.thread.joinable()) stream.thread.join();
    }
  }

  [[nodiscard]] BackendInfo info() const override {
    return {
        .name = "host back end", .compute_streams = options_.compute_streams, .failures_are_sticky = true};
  }

  // The data that pass through this device need the same memory, so it offers only a share.
  std::size_t available_bytes() override {
    return static_cast<std::size_t>(sysconf(_SC_PHYS_PAGES)) *
           static_cast<std::size_t>(sysconf(_SC_PAGESIZE)) / 4;
  }

  Result<void*> allocate(std::size_t size_bytes) override {
    if (void* memory = map_pages(size_bytes)) return memory;
    return refusal(size_bytes);
  }
  void deallocate(void* memory, std::size_t size_bytes) override {
    const std::lock_guard lock(pools_mutex_);
    pools_.free(memory, size_bytes);
  }

  Result<Pool> allocate_pool(std::size_t size_bytes) override try {
    const std::lock_guard lock(pools_mutex_);
    if (const Pool pool = pools_.allocate(size_bytes, available_bytes()); pool.memory) return pool;
    return refusal(size_bytes);
  } catch (const std::bad_alloc&) {
    return Backend::allocate_pool(size_bytes);
  }

  Status resize_pool(void* memory, std::size_t old_bytes, std::size_t new_bytes) override {
    return ElasticPages::resize(memory, old_bytes, new_bytes) ? Status() : refusal(new_bytes);
  }

  Result<Event> copy(Route route, std::span<const Transfer> transfers, Backend* /*source*/) override {
    return queue_copies(streams_[static_cast<std::size_t>(route)], transfers);
  }
  Result<Event> upload_urgently(std::span<const Transfer> transfers) override {
    return queue_copies(streams_[urgent_uploads], transfers);
  }

  bool can_copy_within() override { return true; }
  Status copy_within(Stream stream, std::span<const Transfer> transfers) override {
    return queue_copies(worker(stream), transfers).status();
  }

  Result<unsigned> connect(Backend& source) override {
    if (options_.peer_access && dynamic_cast<HostBackend*>(&source)) return 1U;
    return Error(Code::unavailable, "peer access is off, or the devices are of different kinds");
  }

  Stream compute_stream(std::size_t index) override {
    return static_cast<SoftStream*>(&streams_[route_streams + index]);
  }

  Result<Event> record(Stream stream) override {
    return stream.handle ? mark(worker(stream).index) : record_all();
  }
  Result<Event> record_all() override { return mark(Mark::every_stream); }

  void wait(Stream stream, Event event) override {
    if (!stream.handle) return;
    const std::lock_guard lock(mutex_);
    if (const Mark awaited = Mark::of(event); !awaited.passed(streams_)) {
      worker(stream).queue.push_back({++last_number_, {}, awaited});
    }
  }

  Result<bool> query(Event event) override {
    const std::lock_guard lock(mutex_);
    if (fault_.ok()) return Mark::of(event).passed(streams_);
    // The loss is only reported once the other streams have stopped touching memory.
    if (!Mark{Mark::every_stream, last_number_}.passed(streams_)) return false;
    return fault_;
  }

  void idle(std::chrono::microseconds patience) override {
    if (patience.count() == 0) return;
    std::unique_lock lock(mutex_);
    if (patience <= longest_spinning_pause && !is_copying()) {
      lock.unlock();
      if (spin_until([&] { return unseen_progress_.exchange(false); }, patience)) return;
      lock.lock();
    }
    // A thread that polls only this device is woken by all its news, and each timer would interrupt a copy.
    if (std::this_thread::get_id() == own_poller_) patience = std::chrono::milliseconds(2);
    progressed_.wait_for(lock, patience, [&] { return unseen_progress_.load(); });
    unseen_progress_ = false;
  }

  void adopt_thread() override {
    const std::lock_guard lock(mutex_);
    own_poller_ = std::this_thread::get_id();
  }

 private:
  static constexpr std::chrono::microseconds longest_spinning_pause{8};
  static constexpr std::chrono::microseconds longest_spin_for_work{100};

  struct Work {
    std::uint64_t number;
    Callback<void()> run;
    std::optional<Mark> awaited = {};  // Makes it a barrier, which has nothing to run.
  };

  struct Worker final : SoftStream {
    Worker(HostBackend& owner, std::size_t position) : device(owner), index(position) {}
    void launch(std::chrono::nanoseconds /*duration*/, Callback<void()> kernel) override {
      if (kernel) device.push(*this, std::move(kernel));
    }

    [[nodiscard]] bool can_run() const noexcept { return !queue.empty() && !queue.front().awaited; }

    HostBackend& device;
    std::size_t index;
    std::deque<Work> queue;
    std::condition_variable has_work;
    std::atomic<bool> was_given_work = false;
    std::thread thread;
  };

  static Error refusal(std::size_t size_bytes) {
    return {Code::out_of_device_memory, fmt::format("the system refused {} bytes", size_bytes)};
  }

  static Worker& worker(Stream stream) { return static_cast<Worker&>(SoftStream::behind(stream)); }

  // A spinning thread would take a processor from the copies.
  [[nodiscard]] bool is_copying() const {
    return std::any_of(streams_.begin(), streams_.begin() + route_streams,
                       [](const Worker& stream) { return !stream.queue.empty(); });
  }

  Event mark(std::size_t stream) {
    const std::lock_guard lock(mutex_);
    const Mark now{stream, last_number_};
    return fault_.ok() && now.passed(streams_) ? Event::none : now.event();
  }

  Result<Event> queue_copies(Worker& stream, std::span<const Transfer> transfers) try {
    return push(stream, [batch = std::vector(transfers.begin(), transfers.end())] {
      for (const Transfer& transfer : batch) copy_rows(transfer);
    });
  } catch (...) {
    return Error(Code::transfer_failed,
                 "the host back end has no thread or no memory for it: " + exception_text());
  }

  Event push(Worker& stream, Callback<void()> work) {
    std::unique_lock lock(mutex_);
    if (!stream.thread.joinable()) stream.thread = std::thread([this, &stream] { serve(stream); });
    const Mark end{stream.index, ++last_number_};
    stream.queue.push_back({end.number, std::move(work)});
    const bool is_next = stream.queue.size() == 1;
    lock.unlock();
    stream.was_given_work = true;
    if (is_next) stream.has_work.notify_one();
    return end.event();
  }

  void serve(Worker& stream) {
    std::unique_lock lock(mutex_);
    while (true) {
      stream.has_work.wait(lock, [&] { return stream.can_run() || (closing_ && stream.queue.empty()); });
      if (stream.queue.empty()) return;
      Callback<void()> work = std::move(stream.queue.front().run);
      const bool healthy = fault_.ok();
      lock.unlock();
      Status outcome = healthy ? attempt(work) : Status{};
      work.reset();
      lock.lock();
      if (fault_.ok()) fault_ = std::move(outcome);
      stream.queue.pop_front();
      lift_barriers();
      unseen_progress_ = true;
      progressed_.notify_all();
      if (stream.index >= route_streams && stream.queue.empty() && !is_copying()) {
        stream.was_given_work = false;
        lock.unlock();
        spin_until([&] { return stream.was_given_work.load(); }, longest_spin_for_work);
        lock.lock();
      }
    }
  }

  // The thread that ends some work does this, so that no other has to wake only to wait again.
  void lift_barriers() {
    for (bool lifted = true; std::exchange(lifted, false);) {
      for (Worker& stream : streams_) {
        if (stream.queue.empty() || stream.can_run() || !stream.queue.front().awaited->passed(streams_)) {
          continue;
        }
        stream.queue.pop_front();
        lifted = true;
        if (stream.can_run() || closing_) stream.has_work.notify_one();
      }
    }
  }

  static Status attempt(Callback<void()>& work) {
    try {
      work();
      return {};
    } catch (...) {
      return Error(Code::device_lost, "a kernel threw: " + exception_text());
    }
  }

  const HostDeviceOptions options_;
  std::mutex pools_mutex_;
  ElasticPages pools_{Backing::promised};
  std::mutex mutex_;
  std::condition_variable progressed_;
  std::deque<Worker> streams_;
  std::uint64_t last_number_ = 0;
  std::thread::id own_poller_;
  Status fault_;
  std::atomic<bool> unseen_progress_ = false;
  bool closing_ = false;
};

}  // namespace
}  // namespace detail

std::unique_ptr<Backend> host_device(const HostDeviceOptions& options) {
  return std::make_unique<detail::HostBackend>(options);
}

void host_launch(Stream stream, Callback<void()> kernel) {
  detail::SoftStream::behind(stream).launch({}, std::move(kernel));
}

}  // namespace sluice
