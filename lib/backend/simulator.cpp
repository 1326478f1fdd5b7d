// The two faces of the simulator's model: the back end that a context sees, and the controls that a test
// sees.
#include "sluice/simulator.hpp"

#include <fmt/format.h>

#include <cmath>

#include "backend/elastic_pages.hpp"
#include "backend/world.hpp"

namespace sluice {
namespace detail {
namespace {

using Fault = Simulator::Fault;
using Link = Simulator::Link;

constexpr unsigned slow_link_cost = 4;

Error lost_error() { return {Code::device_lost, "the simulated device died"}; }
Error copy_error() { return {Code::transfer_failed, "a simulated copy failed"}; }

class SimulatedBackend final : public Backend {
 public:
  SimulatedBackend(std::shared_ptr<World> world, ModelDevice& device)
      : world_(std::move(world)), device_(device) {}

  [[nodiscard]] BackendInfo info() const override {
    return {.name = "simulated",
            .compute_streams = device_.options.compute_streams,
            .holds_bytes = world_->options.holds_bytes,
            .small_copy_bytes = world_->costs.small_copy_bytes,
            .failures_are_sticky = true};
  }

  std::size_t available_bytes() override {
    constexpr std::size_t if_unlimited = 16 * GiB;
    const std::lock_guard lock(world_->mutex);
    return device_.options.memory_bytes == ModelDevice::unlimited ? if_unlimited : unallocated();
  }

  Result<void*> allocate(std::size_t size_bytes) override {
    const std::lock_guard lock(world_->mutex);
    const bool refused = device_.strikes(Fault::allocation) || size_bytes > unallocated();
    void* memory = refused ? nullptr : map_pages(size_bytes, Backing::on_touch);
    if (!memory) return Error(Code::out_of_device_memory, "out of memory");
    device_.allocated_bytes += size_bytes;
    return memory;
  }

  void deallocate(void* memory, std::size_t size_bytes) override {
    const std::lock_guard lock(world_->mutex);
    device_.allocated_bytes -= size_bytes;
    pools_.free(memory, size_bytes);
  }

  Result<Pool> allocate_pool(std::size_t size_bytes) override {
    if (!device_.options.resizes_in_place) return Backend::allocate_pool(size_bytes);
    constexpr std::size_t least_reach_bytes = 256 * MiB;
    constexpr std::size_t most_growth = 16;
    const std::lock_guard lock(world_->mutex);
    const bool refused = device_.strikes(Fault::allocation) || size_bytes > unallocated();
    const std::size_t most_bytes = std::clamp(most_growth * size_bytes, least_reach_bytes, 128 * GiB);
    const Pool pool = refused ? Pool() : pools_.allocate(size_bytes, most_bytes);
    if (!pool.memory) return Error(Code::out_of_device_memory, "out of memory");
    device_.allocated_bytes += size_bytes;
    return pool;
  }

  Status resize_pool(void* memory, std::size_t old_bytes, std::size_t new_bytes) override {
    const std::lock_guard lock(world_->mutex);
    const bool refused = new_bytes > old_bytes &&
                         (device_.strikes(Fault::allocation) || new_bytes - old_bytes > unallocated());
    if (refused || !ElasticPages::resize(memory, old_bytes, new_bytes)) {
      return Error(Code::out_of_device_memory, "out of memory");
    }
    device_.allocated_bytes = device_.allocated_bytes - old_bytes + new_bytes;
    return {};
  }

  bool reaches(const void* host, std::size_t size_bytes) override {
    if (!device_.options.pinnable_bytes && world_->options.machine == SimulatedMachine::ideal) return true;
    const std::lock_guard lock(world_->mutex);
    if (device_.options.pinnable_bytes) return device_.has_pinned(host, size_bytes);
    return is_staging(host) || world_->is_pinned_anywhere(host, size_bytes);
  }

  Status pin(const void* host, std::size_t size_bytes) override {
    const std::lock_guard lock(world_->mutex);
    const std::size_t room =
        device_.options.pinnable_bytes.value_or(ModelDevice::unlimited) - device_.pinned_bytes;
    if (device_.strikes(Fault::pin) || size_bytes > room) {
      return Error(Code::out_of_host_memory, "the pin was refused");
    }
    world_->charge(world_->costs.pin_ns_per_byte, size_bytes);
    device_.pinned[static_cast<const std::byte*>(host)] = size_bytes;
    device_.pinned_bytes += size_bytes;
    return {};
  }

  void unpin(const void* host) override {
    const std::lock_guard lock(world_->mutex);
    if (auto region = device_.pinned.extract(static_cast<const std::byte*>(host))) {
      device_.pinned_bytes -= region.mapped();
    }
  }

  Result<void*> allocate_staging(std::size_t size_bytes) override {
    const std::lock_guard lock(world_->mutex);
    if (device_.strikes(Fault::staging)) return Error(Code::out_of_host_memory, "the allocation was refused");
    world_->charge(world_->costs.pin_ns_per_byte, size_bytes);
    Result<void*> buffer = Backend::allocate_staging(size_bytes);
    if (buffer) staging_.emplace_back(static_cast<const std::byte*>(*buffer), size_bytes);
    return buffer;
  }

  void deallocate_staging(void* host, std::size_t size_bytes) override {
    const std::lock_guard lock(world_->mutex);
    std::erase_if(staging_, [&](const auto& buffer) { return buffer.data() == host; });
    Backend::deallocate_staging(host, size_bytes);
  }

  Result<Event> copy(Route route, std::span<const Transfer> transfers, Backend* source) override {
    return queue_copies(route, static_cast<std::size_t>(route), transfers, source);
  }
  Result<Event> upload_urgently(std::span<const Transfer> transfers) override {
    return queue_copies(Route::upload, urgent_uploads, transfers, nullptr);
  }

  bool can_copy_within() override { return device_.options.copies_within; }
  Status copy_within(Stream stream, std::span<const Transfer> transfers) override {
    constexpr std::size_t bytes_per_ns = 1000;  // About what a card's own memory can both read and write.
    std::size_t size_bytes = 0;
    for (const Transfer& transfer : transfers) size_bytes += bytes_of(transfer);
    if (!world_->options.holds_bytes) transfers = {};
    model(stream).launch(std::chrono::nanoseconds(1 + size_bytes / bytes_per_ns),
                         [batch = std::vector(transfers.begin(), transfers.end())] {
                           for (const Transfer& transfer : batch) copy_rows(transfer);
                         });
    return {};
  }

  Result<unsigned> connect(Backend& source) override {
    const std::lock_guard lock(world_->mutex);
    const auto* other = dynamic_cast<SimulatedBackend*>(&source);
    const Link link =
        other && other->world_ == world_ ? world_->link(device_.index, other->device_.index) : Link::none;
    if (link == Link::none) return Error(Code::unavailable, "the devices have no link");
    return link == Link::slow ? slow_link_cost : 1U;
  }

  Stream compute_stream(std::size_t index) override {
    return static_cast<SoftStream*>(&device_.streams[route_streams + index]);
  }

  Result<Event> record(Stream stream) override {
    return stream.handle ? mark(model(stream).index) : record_all();
  }
  Result<Event> record_all() override { return mark(Mark::every_stream); }

  void wait(Stream stream, Event event) override {
    const std::lock_guard lock(world_->mutex);
    world_->charge(world_->costs.wait);
    const Mark awaited = Mark::of(event);
    if (stream.handle && !awaited.passed(device_.streams)) world_->push(model(stream), {.awaited = awaited});
  }

  Result<bool> query(Event event) override {
    const std::lock_guard lock(world_->mutex);
    world_->unseen_step = false;
    world_->charge(world_->costs.query);
    if (device_.lost) return lost_error();
    const Mark awaited = Mark::of(event);
    if (awaited.stream < route_streams && device_.failed_work.erase(awaited.number) > 0) return copy_error();
    return awaited.passed(device_.streams);
  }

  void idle(std::chrono::microseconds patience) override {
    std::unique_lock lock(world_->mutex);
    if (world_->step_for_poller() || patience.count() == 0) return;
    world_->stirred.wait_for(lock, patience);
  }

  std::chrono::nanoseconds now() override {
    const std::lock_guard lock(world_->mutex);
    return world_->now();
  }

 private:
  static ModelStream& model(Stream stream) { return static_cast<ModelStream&>(SoftStream::behind(stream)); }

  [[nodiscard]] std::size_t unallocated() const {
    return device_.options.memory_bytes - std::min(device_.options.memory_bytes, device_.allocated_bytes);
  }

  [[nodiscard]] bool is_staging(const void* host) const {
    return std::ranges::any_of(staging_, [&](std::span<const std::byte> buffer) {
      const auto* first = static_cast<const std::byte*>(host);
      return std::less_equal()(buffer.data(), first) && std::less()(first, buffer.data() + buffer.size());
    });
  }

  Result<Event> queue_copies(Route route, std::size_t stream, std::span<const Transfer> transfers,
                             Backend* source) {
    const std::lock_guard lock(world_->mutex);
    charge_for_call(route, transfers);
    if (device_.lost) return lost_error();
    ModelWork work{.transfers = {transfers.begin(), transfers.end()}};
    double rate = world_->options.link_bytes_per_second;
    if (route == Route::upload) {
      if (device_.strikes(Fault::upload)) return copy_error();
      work.kind = Simulator::Work::upload;
    } else if (route == Route::download) {
      work.kind = Simulator::Work::download;
      work.fails = device_.strikes(Fault::download);
    } else {
      work.kind = Simulator::Work::peer;
      work.fails = device_.strikes(Fault::peer);
      work.source = &static_cast<SimulatedBackend*>(source)->device_;
      const Link link = world_->link(device_.index, work.source->index);
      work.garbles = link == Link::garbled;
      if (link == Link::slow) rate /= slow_link_cost;
    }
    double seconds = 0;
    for (const Transfer& transfer : transfers) seconds += static_cast<double>(bytes_of(transfer)) / rate;
    constexpr double longest_ns = 1e18;  // Keeps an absurd rate from overflowing the clock.
    work.duration = std::chrono::nanoseconds(std::llround(std::min(seconds * 1e9, longest_ns))) +
                    world_->costs.copy_start * static_cast<std::int64_t>(transfers.size());
    return world_->push(device_.streams[stream], std::move(work));
  }

  // The host's own copy to or from a staging buffer is charged with the call.
  void charge_for_call(Route route, std::span<const Transfer> transfers) {
    const MachineCosts& costs = world_->costs;
    world_->charge(costs.copy_call + costs.record);
    for (const Transfer& transfer : transfers) {
      if (!is_staging(route == Route::upload ? transfer.from : transfer.to)) continue;
      world_->charge(costs.staging_ns_per_byte, bytes_of(transfer));
    }
  }

  Result<Event> mark(std::size_t stream) {
    const std::lock_guard lock(world_->mutex);
    world_->charge(world_->costs.record);
    if (device_.lost) return lost_error();
    const Mark now{stream, world_->last_number()};
    return now.passed(device_.streams) ? Event::none : now.event();
  }

  std::shared_ptr<World> world_;
  ModelDevice& device_;
  std::vector<std::span<const std::byte>> staging_;  // Guarded by the world's mutex, as is the next.
  ElasticPages pools_{Backing::on_touch};
};

}  // namespace
}  // namespace detail

Simulator::Simulator(const SimulatorOptions& options) : world_(std::make_shared<detail::World>(options)) {}

std::unique_ptr<Backend> Simulator::add_device(const SimulatedDeviceOptions& options) {
  const std::lock_guard lock(world_->mutex);
  return std::make_unique<detail::SimulatedBackend>(world_, world_->add_device(options));
}

void Simulator::set_link(std::size_t a, std::size_t b, Link link) {
  const std::lock_guard lock(world_->mutex);
  world_->link(world_->device(a).index, world_->device(b).index) = link;
}

void Simulator::launch(Stream stream, std::chrono::nanoseconds duration, Callback<void()> effect) {
  if (duration.count() < 0) throw Error(Code::invalid_argument, "a kernel cannot take a negative time");
  detail::SoftStream::behind(stream).launch(duration, std::move(effect));
}

Stream Simulator::host_stream() const {
  const std::lock_guard lock(world_->mutex);
  return static_cast<detail::SoftStream*>(&world_->host().streams.front());
}

std::chrono::nanoseconds Simulator::now() const {
  const std::lock_guard lock(world_->mutex);
  return world_->now();
}

bool Simulator::step() {
  const std::lock_guard lock(world_->mutex);
  return world_->step();
}

void Simulator::run_for(std::chrono::nanoseconds duration) {
  const std::lock_guard lock(world_->mutex);
  world_->run_for(duration);
}

void Simulator::hold(std::size_t device, Work work, std::size_t except) {
  const std::lock_guard lock(world_->mutex);
  world_->device(device).may_end[static_cast<std::size_t>(work)] = except;
  world_->stirred.notify_all();
}

void Simulator::resume(std::size_t device, Work work) { hold(device, work, detail::ModelDevice::unlimited); }

void Simulator::fail(std::size_t device, Fault fault, std::size_t count) {
  const std::lock_guard lock(world_->mutex);
  world_->device(device).faults[static_cast<std::size_t>(fault)] = count;
}

void Simulator::lose(std::size_t device) {
  const std::lock_guard lock(world_->mutex);
  world_->lose(world_->device(device));
}

void Simulator::set_memory(std::size_t device, std::size_t memory_bytes) {
  const std::lock_guard lock(world_->mutex);
  world_->device(device).options.memory_bytes = memory_bytes;
}

std::size_t Simulator::allocated_bytes(std::size_t device) const {
  const std::lock_guard lock(world_->mutex);
  return world_->device(device).allocated_bytes;
}

}  // namespace sluice
