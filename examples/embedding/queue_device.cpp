#include "queue_device.hpp"

#include <array>
#include <bit>
#include <condition_variable>
#include <cstdlib>
#include <cstring>
#include <future>
#include <map>
#include <mutex>
#include <queue>
#include <sluice/data.hpp>
#include <thread>
#include <vector>

namespace queue_device {
namespace {

using sluice::Event;
using sluice::Result;
using sluice::Stream;

// What a vendor's runtime would provide: a queue, and a signal that fires when the work before it has ended.
using Signal = std::shared_future<void>;

class Queue {
 public:
  void push(sluice::Callback<void()> work) {
    const std::lock_guard lock(mutex_);
    work_.push(std::move(work));
    changed_.notify_one();
  }

  Signal signal() {
    std::promise<void> reached;
    Signal signal = reached.get_future().share();
    push([reached = std::move(reached)]() mutable { reached.set_value(); });
    return signal;
  }

 private:
  void serve(const std::stop_token& stop) {
    for (std::unique_lock lock(mutex_); changed_.wait(lock, stop, [&] { return !work_.empty(); });
         lock.lock()) {
      sluice::Callback<void()> next = std::move(work_.front());
      work_.pop();
      lock.unlock();
      next();
    }
  }

  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::queue<sluice::Callback<void()>> work_;
  std::jthread thread_{[this](const std::stop_token& stop) { serve(stop); }};
};

Queue& queue_of(Stream stream) { return *static_cast<Queue*>(stream.handle); }
Event event_of(Signal signal) { return std::bit_cast<Event>(new Signal(std::move(signal))); }
Signal* signal_of(Event event) { return std::bit_cast<Signal*>(event); }

class Device final : public sluice::Backend {
 public:
  [[nodiscard]] sluice::BackendInfo info() const override {
    return {.name = "queue device", .compute_streams = compute_.size()};
  }

  std::size_t available_bytes() override { return memory_bytes; }

  Result<void*> allocate(std::size_t size_bytes) override {
    void* memory = size_bytes > memory_bytes
                       ? nullptr
                       : std::aligned_alloc(sluice::alignment_bytes, sluice::footprint(size_bytes));
    if (!memory) {
      return sluice::Error(sluice::Code::out_of_device_memory, "the queue device has no such room");
    }
    return memory;
  }
  void deallocate(void* memory, std::size_t /*size_bytes*/) override { std::free(memory); }

  // sluice stages whatever this says no to.
  bool reaches(const void* host, std::size_t size_bytes) override {
    const std::lock_guard lock(mutex_);
    const auto after = pinned_.upper_bound(host);
    return after != pinned_.begin() && end_of(host, size_bytes) <= std::prev(after)->second;
  }
  sluice::Status pin(const void* host, std::size_t size_bytes) override {
    const std::lock_guard lock(mutex_);
    pinned_[host] = end_of(host, size_bytes);
    return {};
  }
  void unpin(const void* host) override {
    const std::lock_guard lock(mutex_);
    pinned_.erase(host);
  }
  Result<void*> allocate_staging(std::size_t size_bytes) override {
    Result<void*> host = Backend::allocate_staging(size_bytes);
    if (host) pin(*host, size_bytes).check();
    return host;
  }
  void deallocate_staging(void* host, std::size_t size_bytes) override {
    unpin(host);
    Backend::deallocate_staging(host, size_bytes);
  }

  Result<Event> copy(sluice::Route route, std::span<const sluice::Transfer> transfers,
                     Backend* /*source*/) override {
    Queue& queue = routes_.at(static_cast<std::size_t>(route));
    queue.push([batch = std::vector(transfers.begin(), transfers.end())] {
      for (const sluice::Transfer& each : batch) {
        for (std::size_t row = 0; row < each.rows; ++row) {
          std::memcpy(static_cast<char*>(each.to) + row * each.to_pitch_bytes,
                      end_of(each.from, row * each.from_pitch_bytes), each.row_bytes);
        }
      }
    });
    return event_of(queue.signal());
  }
  Result<unsigned> connect(Backend& source) override {
    return dynamic_cast<Device*>(&source) ? 1U : Backend::connect(source);
  }

  Stream compute_stream(std::size_t index) override { return &compute_.at(index); }
  Result<Event> record(Stream stream) override { return event_of(queue_of(stream).signal()); }
  Result<Event> record_all() override {
    for (Queue& queue : routes_) queue.signal().wait();
    for (Queue& queue : compute_) queue.signal().wait();
    return Event::none;
  }
  // The wait outlives the event, which sluice may recycle as soon as it has passed.
  void wait(Stream stream, Event event) override {
    queue_of(stream).push([signal = *signal_of(event)] { signal.wait(); });
  }
  Result<bool> query(Event event) override {
    return signal_of(event)->wait_for(std::chrono::seconds(0)) == std::future_status::ready;
  }
  void recycle(Event event) override { delete signal_of(event); }

 private:
  static constexpr std::size_t memory_bytes = sluice::GiB;
  static const void* end_of(const void* begin, std::size_t size_bytes) {
    return static_cast<const char*>(begin) + size_bytes;
  }

  std::mutex mutex_;
  std::map<const void*, const void*> pinned_;  // From each range's start to its end.
  std::array<Queue, 3> routes_;
  std::array<Queue, 2> compute_;
};

}  // namespace

std::unique_ptr<sluice::Backend> open() { return std::make_unique<Device>(); }

void launch(Stream stream, sluice::Callback<void()> kernel) { queue_of(stream).push(std::move(kernel)); }

}  // namespace queue_device
