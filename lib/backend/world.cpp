#include "backend/world.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstring>

#include "backend/pages.hpp"
#include "backend/patience.hpp"

namespace sluice::detail {
namespace {

using Work = Simulator::Work;

// The engines that a piece of work occupies. Work that needs only one names it twice.
std::array<bool*, 2> engines(ModelDevice& device, const ModelWork& work) {
  if (work.kind == Work::kernel) return {&device.computing, &device.computing};
  if (work.kind == Work::download) return {&device.sending, &device.sending};
  return {&device.receiving, work.source ? &work.source->sending : &device.receiving};
}

void occupy(ModelDevice& device, const ModelWork& work, bool busy) {
  for (bool* engine : engines(device, work)) *engine = busy;
}

// Returns whether any wait was over, which may in turn end one on another stream.
bool drop_finished_waits(ModelDevice& device) {
  bool dropped = false;
  for (ModelStream& stream : device.streams) {
    while (!stream.queue.empty()) {
      const std::optional<Mark>& awaited = stream.queue.front().awaited;
      if (!awaited || !awaited->passed(device.streams)) break;
      stream.queue.pop_front();
      dropped = true;
    }
  }
  return dropped;
}

}  // namespace

void ModelStream::launch(std::chrono::nanoseconds duration, Callback<void()> kernel) {
  const std::lock_guard lock(device.world.mutex);
  if (&device != &device.world.host()) device.world.charge(device.world.costs.launch);
  device.world.push(*this, {.duration = duration, .effect = std::move(kernel)});
}

ModelDevice::ModelDevice(World& owner, std::size_t position, const SimulatedDeviceOptions& chosen)
    : world(owner), index(position), options(chosen) {
  check_stream_count(options.compute_streams);
  while (streams.size() < route_streams + options.compute_streams) {
    streams.emplace_back(*this, streams.size());
  }
}

ModelDevice::ModelDevice(World& owner) : world(owner) { streams.emplace_back(*this, 0); }

// Pins that touch count as one, as they do for the CUDA back end.
bool ModelDevice::has_pinned(const void* host, std::size_t size_bytes) const {
  const auto* begin = static_cast<const std::byte*>(host);
  auto pin = pinned.upper_bound(begin);
  if (pin == pinned.begin()) return false;
  const std::byte* end = std::prev(pin)->first + std::prev(pin)->second;
  for (; end < begin + size_bytes && pin != pinned.end() && pin->first == end; ++pin) end += pin->second;
  return begin + size_bytes <= end;
}

bool ModelDevice::strikes(Simulator::Fault fault) {
  std::size_t& left = faults[static_cast<std::size_t>(fault)];
  if (left == 0) return false;
  --left;
  return true;
}

World::World(const SimulatorOptions& chosen) : options(chosen), random_(chosen.seed.value_or(0)) {
  if (!(options.link_bytes_per_second > 0)) {
    throw Error(Code::invalid_argument, "the link's rate must be positive");
  }
  places_.emplace_back(*this);
}

ModelDevice& World::add_device(const SimulatedDeviceOptions& chosen) {
  return places_.emplace_back(*this, places_.size() - 1, chosen);
}

ModelDevice& World::device(std::size_t index) {
  if (index >= places_.size() - 1) {
    throw Error(Code::invalid_argument, fmt::format("there is no device {}", index));
  }
  return places_[index + 1];
}

bool World::is_pinned_anywhere(const void* host, std::size_t size_bytes) const {
  return std::ranges::any_of(places_,
                             [&](const ModelDevice& each) { return each.has_pinned(host, size_bytes); });
}

Event World::push(ModelStream& stream, ModelWork work) {
  work.number = ++last_number_;
  const Mark end{stream.index, work.number};
  if (!stream.device.lost) stream.queue.push_back(std::move(work));
  stirred.notify_all();
  return end.event();
}

void World::run_for(std::chrono::nanoseconds duration) {
  const std::chrono::nanoseconds limit =
      now_ + std::clamp(duration, {}, std::chrono::nanoseconds::max() - now_);
  while (step(limit)) {
  }
  now_ = limit;
}

void World::charge(std::chrono::nanoseconds cost) {
  if (cost.count() == 0) return;
  const bool was_unseen = std::exchange(unseen_step, false);
  run_for(cost);
  stepped_in_call_ |= unseen_step;
  unseen_step |= was_unseen;
}

void World::charge(double ns_per_byte, std::size_t size_bytes) {
  charge(std::chrono::nanoseconds(std::llround(ns_per_byte * static_cast<double>(size_bytes))));
}

// A context idles each of its devices in turn. Only one of them moves the clock, so that the context reacts
// to every end at the time of that end. A real poller is half a pause late, on average.
bool World::step_for_poller() {
  unseen_step |= std::exchange(stepped_in_call_, false);
  if (unseen_step) return true;
  const std::chrono::nanoseconds before = now_;
  if (!step()) return false;
  if (options.machine != SimulatedMachine::ideal) {
    const std::chrono::nanoseconds pause = pause_after(now_ - before);
    run_for((pause < shortest_sleep ? pause : pause + shortest_sleep) / 2);
  }
  return true;
}

bool World::step(std::chrono::nanoseconds limit) {
  start_ready_work();
  ModelStream* next = nullptr;
  std::chrono::nanoseconds soonest = std::chrono::nanoseconds::max();
  for (ModelDevice& device : places_) {
    for (ModelStream& stream : device.streams) {
      if (stream.queue.empty()) continue;
      const ModelWork& work = stream.queue.front();
      if (!work.ends_at || device.may_end[static_cast<std::size_t>(work.kind)] == 0) continue;
      if (!next || *work.ends_at < soonest) {
        next = &stream;
        soonest = *work.ends_at;
      }
    }
  }
  if (!next || soonest > limit) return false;
  now_ = std::max(now_, soonest);
  end(*next);
  unseen_step = true;
  stirred.notify_all();
  return true;
}

void World::start_ready_work() {
  ready_.clear();
  for (ModelDevice& device : places_) {
    while (drop_finished_waits(device)) {
    }
    for (ModelStream& stream : device.streams) {
      if (stream.queue.empty() || stream.queue.front().awaited || stream.queue.front().ends_at) continue;
      ready_.push_back(&stream);
    }
  }
  std::ranges::sort(ready_, {}, [](const ModelStream* stream) {
    return std::pair(stream->index != urgent_uploads, stream->queue.front().number);
  });
  for (ModelStream* stream : ready_) {
    const auto [first, second] = engines(stream->device, stream->queue.front());
    if (!*first && !*second) start(*stream);
  }
}

void World::start(ModelStream& stream) {
  ModelWork& work = stream.queue.front();
  occupy(stream.device, work, true);
  std::chrono::nanoseconds duration = work.duration;
  if (options.seed) {
    constexpr std::uint64_t least_spread_ns = 20'000;
    const std::uint64_t spread = least_spread_ns + static_cast<std::uint64_t>(duration.count()) / 4;
    duration += std::chrono::nanoseconds(random_() % spread);
  }
  work.ends_at = now_ + std::min(duration, std::chrono::nanoseconds::max() - now_);
  tear(work);
}

// A copy ruins its destination when it starts and fills it when it ends, so that a race shows as a wrong
// value.
void World::tear(const ModelWork& work) const {
  if (!options.holds_bytes) return;
  for (const Transfer& transfer : work.transfers) {
    for (std::size_t row = 0; row < transfer.rows; ++row) {
      std::memset(row_written(transfer, row), 0xDB, transfer.row_bytes);
    }
  }
}

void World::end(ModelStream& stream) {
  ModelDevice& device = stream.device;
  ModelWork work = std::move(stream.queue.front());
  stream.queue.pop_front();
  occupy(device, work, false);
  std::size_t& may_end = device.may_end[static_cast<std::size_t>(work.kind)];
  if (may_end != ModelDevice::unlimited) --may_end;

  if (work.fails || (work.source && work.source->lost)) {
    device.failed_work.insert(work.number);
  } else if (options.holds_bytes && !work.garbles) {
    std::ranges::for_each(work.transfers, copy_rows);
  }
  try {
    if (work.effect) work.effect();
  } catch (...) {
    lose(device);
  }
  while (drop_finished_waits(device)) {
  }
}

void World::lose(ModelDevice& device) {
  device.lost = true;
  for (ModelStream& stream : device.streams) {
    if (!stream.queue.empty() && stream.queue.front().ends_at) occupy(device, stream.queue.front(), false);
    stream.queue.clear();
  }
  stirred.notify_all();
}

}  // namespace sluice::detail
