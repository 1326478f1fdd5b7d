// The simulator's model: devices, their engines and streams, and the clock that they share.
#pragma once

#include <array>
#include <chrono>
#include <condition_variable>
#include <deque>
#include <limits>
#include <map>
#include <mutex>
#include <optional>
#include <random>
#include <set>
#include <utility>
#include <vector>

#include "backend/machines.hpp"
#include "backend/soft_stream.hpp"
#include "sluice/simulator.hpp"

namespace sluice::detail {

class World;
struct ModelDevice;

// A copy, a kernel, or a wait for a mark.
struct ModelWork {
  std::uint64_t number = 0;  // Rises across the whole world, so that older work gets an engine first.
  std::optional<Mark> awaited = {};
  Simulator::Work kind = Simulator::Work::kernel;
  std::chrono::nanoseconds duration = {};
  std::vector<Transfer> transfers = {};
  Callback<void()> effect = {};
  ModelDevice* source = nullptr;
  bool fails = false;
  bool garbles = false;
  std::optional<std::chrono::nanoseconds> ends_at = {};  // Set once it has its engines.
};

struct ModelStream final : SoftStream {
  ModelStream(ModelDevice& owner, std::size_t position) : device(owner), index(position) {}
  void launch(std::chrono::nanoseconds duration, Callback<void()> kernel) override;

  ModelDevice& device;
  std::size_t index;
  std::deque<ModelWork> queue;
};

struct ModelDevice {
  static constexpr std::size_t unlimited = std::numeric_limits<std::size_t>::max();

  ModelDevice(World& owner, std::size_t position, const SimulatedDeviceOptions& chosen);
  // The host, which has one stream and no link.
  explicit ModelDevice(World& owner);

  // Uses up one of the faults that were asked for, if there are any.
  bool strikes(Simulator::Fault fault);
  [[nodiscard]] bool has_pinned(const void* host, std::size_t size_bytes) const;

  World& world;
  std::size_t index = unlimited;
  SimulatedDeviceOptions options;
  std::deque<ModelStream> streams;
  bool computing = false;
  bool receiving = false;
  bool sending = false;
  bool lost = false;
  std::array<std::size_t, 4> may_end = {unlimited, unlimited, unlimited, unlimited};  // By Simulator::Work.
  std::array<std::size_t, 6> faults = {};                                             // By Simulator::Fault.
  std::set<std::uint64_t> failed_work;
  std::size_t allocated_bytes = 0;
  std::map<const std::byte*, std::size_t> pinned;
  std::size_t pinned_bytes = 0;
};

// Everything here is guarded by `mutex`, which callers take.
class World {
 public:
  explicit World(const SimulatorOptions& chosen);

  ModelDevice& add_device(const SimulatedDeviceOptions& chosen);
  ModelDevice& device(std::size_t index);
  ModelDevice& host() { return places_.front(); }
  // Pins are portable, as CUDA's are.
  [[nodiscard]] bool is_pinned_anywhere(const void* host, std::size_t size_bytes) const;
  Simulator::Link& link(std::size_t a, std::size_t b) { return links_[std::minmax(a, b)]; }
  [[nodiscard]] std::chrono::nanoseconds now() const { return now_; }
  [[nodiscard]] std::uint64_t last_number() const { return last_number_; }

  Event push(ModelStream& stream, ModelWork work);
  bool step(std::chrono::nanoseconds limit = std::chrono::nanoseconds::max());
  void run_for(std::chrono::nanoseconds duration);
  // The thread that drives the devices is busy for this long.
  void charge(std::chrono::nanoseconds cost);
  void charge(double ns_per_byte, std::size_t size_bytes);
  // As step(), for a poller that found nothing. Returns false if it has nothing new to look at.
  bool step_for_poller();
  void lose(ModelDevice& device);

  const SimulatorOptions options;
  const MachineCosts costs = costs_of(options.machine);
  std::mutex mutex;
  std::condition_variable stirred;  // Work may be able to end, where none could.
  bool unseen_step = false;         // No device has been queried since the clock last moved.

 private:
  void start_ready_work();
  void start(ModelStream& stream);
  void end(ModelStream& stream);
  void tear(const ModelWork& work) const;

  std::deque<ModelDevice> places_;  // The host, and then the devices.
  bool stepped_in_call_ = false;    // So what the poller last heard may be out of date.
  std::map<std::pair<std::size_t, std::size_t>, Simulator::Link> links_;
  std::chrono::nanoseconds now_{};
  std::uint64_t last_number_ = 0;
  std::mt19937_64 random_;
  std::vector<ModelStream*> ready_;
};

}  // namespace sluice::detail
