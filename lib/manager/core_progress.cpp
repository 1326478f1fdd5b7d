// Polling, blocking and shutting down, across all of a context's devices.
#include "manager/core.hpp"

namespace sluice::detail {

bool Core::needs_polling() {
  bool any = false;
  for_each_device([&](Device& device) { any |= device.needs_polling(); });
  return any;
}

bool Core::poll(Patience* patience) {
  bool moved = false;
  for_each_device([&](Device& device) { moved |= device.needs_polling() && device.poll(); });
  if (moved && patience) patience->reset();
  if (!moved) {
    // Only one device may keep this thread waiting, or the others' news would be late by the sum.
    std::chrono::microseconds wait = patience ? patience->next() : std::chrono::microseconds{};
    for_each_device([&](Device& device) {
      if (device.needs_polling()) device.backend()->idle(std::exchange(wait, {}));
    });
  }
  return needs_polling();
}

bool Core::block_until(Callback<bool()> ready, Deadline deadline) {
  const bool polls = options_.progress == Progress::poll || is_closing();
  for (Patience patience; !ready();) {
    if (deadline && Clock::now() >= *deadline) return false;
    if (polls && poll(&patience)) continue;
    signal_.sleep_unless([&] { return ready() || (polls && needs_polling()); }, deadline);
  }
  return true;
}

// A callback at one place can start a request at another behind the count's back, so it is taken twice.
bool Core::is_idle() {
  const auto count = [&] {
    RequestPool::Census total = host_.requests().census();
    for_each_device([&](Device& device) {
      const RequestPool::Census one = device.requests().census();
      total.issued += one.issued;
      total.outstanding += one.outstanding;
    });
    return total;
  };
  const RequestPool::Census first = count();
  return first.outstanding == 0 && count().issued == first.issued;
}

// A request can be granted, or a flush can start a write-back, at any point until the last has ended. So the
// managers are asked again until then.
void Core::shut_down() {
  constexpr std::chrono::milliseconds between_rounds{1};
  const Scope::Suspension suspension(this);
  closing_ = true;
  for_each_device([](Device& device) { device.stop_thread(); });
  do {
    for_each_device([](Device& device) { device.shut_down(); });
    host_.shut_down();
  } while (!block_until([&] { return is_idle(); }, Clock::now() + between_rounds));

  for_each_device([&](Device& device) {
    while (!block_until([&] { return device.try_close(); }, Clock::now() + between_rounds)) {
    }
  });
  for (Backoff backoff; running_hooks_ > 0;) backoff.pause();
  host_memory_.forget_backends();
  for_each_device([](Device& device) { device.free_memory(); });
  for_each_device([](Device& device) { device.destroy_backend(); });
}

}  // namespace sluice::detail
