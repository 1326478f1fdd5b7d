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

  // Uses up one of the faults that were asked for, if there are any.
  bool strikes(Simulator::Fault fault);

  World& world;
  std::size_t index;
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

  ModelDevice& device(std::size_t index);
  Simulator::Link& link(std::size_t a, std::size_t b) { return links_[std::minmax(a, b)]; }
  [[nodiscard]] std::chrono::nanoseconds now() const { return now_; }
  [[nodiscard]] std::uint64_t last_number() const { return last_number_; }

  Event push(ModelStream& stream, ModelWork work);
  bool step(std::chrono::nanoseconds limit = std::chrono::nanoseconds::max());
  void run_for(std::chrono::nanoseconds duration);
  void lose(ModelDevice& device);

  const SimulatorOptions options;
  std::mutex mutex;
  std::condition_variable stirred;  // Work may be able to end, where none could.
  std::deque<ModelDevice> devices;
  bool unseen_step = false;  // No device has been queried since the clock last moved.

 private:
  void start_ready_work();
  void start(ModelStream& stream);
  void end(ModelStream& stream);
  void tear(const ModelWork& work) const;

  std::map<std::pair<std::size_t, std::size_t>, Simulator::Link> links_;
  std::chrono::nanoseconds now_{};
  std::uint64_t last_number_ = 0;
  std::mt19937_64 random_;
  std::vector<ModelStream*> ready_;
};

}  // namespace sluice::detail
