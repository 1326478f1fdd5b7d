#include "api/core.hpp"

#include <system_error>
#include <utility>
#include <vector>

#include "backend/link_test.hpp"

namespace sluice::detail {

Core::Core(ContextOptions options) : Commons(std::move(options)) {
  herald().on_gone = [this](Datum& datum) {
    sums_.forget(datum);
    if (datum.has_family()) families().forget(datum);
  };
}

// The links are tested before the pool takes the memory that the test needs.
Place Core::add_device(std::unique_ptr<Backend> backend, const DeviceOptions& options) {
  const std::lock_guard lock(adding_mutex_);
  if (device_count() >= most_devices) {
    throw Error(Code::invalid_argument, "a context has at most 65,533 devices");
  }
  const auto id = static_cast<DeviceId>(device_count());
  std::vector<std::pair<Result<unsigned>, Result<unsigned>>> links;
  for_each_device([&](Device& other) {
    Result<unsigned> inward = open_link(other.driver().backend(), *backend);
    links.emplace_back(std::move(inward), open_link(*backend, other.driver().backend()));
  });

  auto made = std::make_unique<Device>(*this, id, std::move(backend), options);
  std::list<ProgressThread> thread = start_thread(*made);
  if (journal()) journal()->add_device(made->name(), made->driver());

  // Nothing can fail from here on.
  Device& added = **devices_.push_back(std::move(made));
  for (DeviceId other = 0; other < id; ++other) {
    added.links().set(other, device(other).port(), links[other].first);
  }
  herald().add_device(added.inbox());
  host_memory().add_backend(added.driver(), added.info().holds_bytes);
  ++device_count_;
  for (DeviceId other = 0; other < id; ++other) {
    const Manager::Visit visit(device(other));
    device(other).links().set(id, added.port(), links[other].second);
  }
  ++device_epoch();
  threads_.splice(threads_.end(), thread);
  return added.place();
}

// One, or none if the caller polls.
std::list<ProgressThread> Core::start_thread(Device& device) const {
  std::list<ProgressThread> thread;
  try {
    if (options().progress == Progress::thread) thread.emplace_back(device);
  } catch (const std::system_error& refused) {
    throw Error(Code::unavailable,
                "the progress thread of " + device.name() + " could not start: " + refused.what());
  }
  return thread;
}

bool Core::needs_polling() {
  bool any = host_.disk_queue().needs_polling();
  for_each_device([&](Device& device) { any |= device.needs_polling(); });
  return any;
}

bool Core::poll(Patience* patience) {
  bool moved = host_.disk_queue().needs_polling() && host_.disk_queue().poll();
  for_each_device([&](Device& device) { moved |= device.needs_polling() && device.poll(); });
  if (moved && patience) patience->reset();
  if (!moved) {
    // Only one device may keep this thread waiting, or the others' news would be late by the sum.
    std::chrono::microseconds wait = patience ? patience->next() : std::chrono::microseconds{};
    for_each_device([&](Device& device) {
      if (device.needs_polling()) device.driver().idle(std::exchange(wait, {}));
    });
  }
  return needs_polling();
}

bool Core::block_until(Callback<bool()> ready, Deadline deadline) {
  const bool polls = options().progress == Progress::poll || is_closing();
  for (Patience patience; !ready();) {
    if (deadline && Clock::now() >= *deadline) {
      if (polls) poll();  // Or a caller that never waits would never get anywhere.
      return ready();
    }
    if (polls && poll(&patience)) continue;
    signal().sleep_unless([&] { return ready() || (polls && needs_polling()); }, deadline);
  }
  return true;
}

// A callback at one place can start a request at another behind the count's back, so it is taken twice.
bool Core::is_idle() {
  const auto count = [&] {
    RequestPool::Tally total = host_.requests().tally();
    for_each_device([&](Device& device) {
      const RequestPool::Tally one = device.requests().tally();
      total.issued += one.issued;
      total.outstanding += one.outstanding;
    });
    return total;
  };
  const RequestPool::Tally first = count();
  return first.outstanding == 0 && count().issued == first.issued;
}

// A request can be granted, or a flush can start a write-back, at any point until the last has ended. So the
// places are asked again until then.
void Core::shut_down() {
  constexpr std::chrono::milliseconds between_rounds{1};
  const Scope::Suspension suspension(static_cast<Lifetime*>(this));
  begin_closing();
  threads_.clear();
  host_.disk_queue().stop_threads();
  do {
    for_each_device([](Device& device) { device.shut_down(); });
    host_.shut_down();
  } while (!block_until([&] { return is_idle(); }, Clock::now() + between_rounds));
  sums_.close();

  for_each_device([&](Device& device) {
    while (!block_until([&] { return device.try_close(); }, Clock::now() + between_rounds)) {
    }
  });
  while (!block_until([&] { return host_.try_close(); }, Clock::now() + between_rounds)) {
  }
  for (Backoff backoff; is_announcing();) backoff.pause();
  host_memory().forget_backends();
  for_each_device([](Device& device) { device.free_memory(); });
  for_each_device([](Device& device) { device.destroy_backend(); });
}

}  // namespace sluice::detail
