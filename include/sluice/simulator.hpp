/// @file
/// The simulated back end: virtual time, reproducible delays, and faults on demand.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <memory>
#include <optional>

#include "sluice/backend.hpp"
#include "sluice/callback.hpp"
#include "sluice/data.hpp"

namespace sluice {

namespace detail {
class World;
}

/// What the host pays to drive a simulated device.
enum class SimulatedMachine : std::uint8_t {
  ideal,  ///< Nothing: only kernels and the link's rate take time.
  pcie4,  ///< Calls, small copies, pinning, staging and polling cost about what they do with an A100.
  pcie5,  ///< The same for an H200.
};

/// For Simulator's constructor.
struct SimulatorOptions {
  /// The options for `machine`, with the rate of its link.
  static SimulatorOptions of(SimulatedMachine machine) noexcept {
    if (machine == SimulatedMachine::ideal) return {};
    return {.link_bytes_per_second = machine == SimulatedMachine::pcie4 ? 25e9 : 55e9, .machine = machine};
  }

  double link_bytes_per_second = 50e9;     ///< For each direction of each device, and between devices.
  std::optional<std::uint64_t> seed = {};  ///< Adds a random delay to every copy and kernel.
  bool holds_bytes = true;                 ///< If false, copies take time but move nothing.
  /// On any machine but the ideal one, a device reaches only pinned host memory.
  SimulatedMachine machine = SimulatedMachine::ideal;
};

/// For Simulator::add_device().
struct SimulatedDeviceOptions {
  /// What can be allocated.
  std::size_t memory_bytes = std::numeric_limits<std::size_t>::max();
  /// How many streams share the one engine that runs kernels.
  std::size_t compute_streams = 4;
  /// If set, only pinned host memory is reached directly, and only this much can be pinned.
  std::optional<std::size_t> pinnable_bytes = {};
  /// If false, each resize replaces the pool, as with a driver that has no virtual memory.
  bool resizes_in_place = true;
  /// If false, it lacks Backend::copy_within(), which otherwise is a kernel that moves 1 TB/s.
  bool copies_within = true;
};

/// A set of devices on one virtual clock. Each runs one kernel, one incoming and one outgoing copy at a time.
///
/// Time moves when a context polls and finds nothing, or through step(). With Progress::poll and one thread,
/// a run is the same every time. Devices are numbered in the order of add_device(), and may outlive this
/// object. Every function is thread-safe, and throws Error for a device that does not exist.
class Simulator {
 public:
  /// A kind of work.
  enum class Work : std::uint8_t {
    upload,    ///< Copies from the host.
    download,  ///< Copies to the host.
    peer,      ///< Copies from other devices.
    kernel,    ///< Kernels.
  };
  /// A kind of failure.
  enum class Fault : std::uint8_t {
    upload,      ///< Refused when it is queued.
    download,    ///< Fails at its end, and leaves its destination torn.
    peer,        ///< Fails at its end, and leaves its destination torn.
    allocation,  ///< Of device memory.
    staging,     ///< The allocation of a staging buffer.
    pin,         ///< Pinning host memory.
  };
  /// The state of the link between two devices.
  enum class Link : std::uint8_t {
    direct,   ///< The default.
    slow,     ///< Costs more, and runs at a quarter of the rate.
    none,     ///< Refused.
    garbled,  ///< Accepted, but delivers wrong bytes.
  };

  /// A simulator with no devices. Throws Error for a rate that is not positive.
  SLUICE_ABI explicit Simulator(const SimulatorOptions& options = {});

  /// A new device, to give to Context::add_device().
  SLUICE_ABI std::unique_ptr<Backend> add_device(const SimulatedDeviceOptions& options = {});
  /// Sets the link both ways. A context looks at it when it is given the second of the two devices.
  SLUICE_ABI void set_link(std::size_t a, std::size_t b, Link link);

  /// Queues a kernel that takes `duration`, and calls `effect` at its end. `effect` must not call sluice.
  SLUICE_ABI static void launch(Stream stream, std::chrono::nanoseconds duration,
                                Callback<void()> effect = {});
  /// A stream for launch(), whose kernels stand for work on the host. They run one at a time, beside the
  /// devices' work. No context watches it, so call step() when none needs polling.
  [[nodiscard]] SLUICE_ABI Stream host_stream() const;

  /// The virtual time since the start.
  [[nodiscard]] SLUICE_ABI std::chrono::nanoseconds now() const;
  /// Moves the clock to the next end of a copy or kernel. Returns false if none can end.
  SLUICE_ABI bool step();
  /// Lets `duration` pass with the host busy: queued work goes on, and nothing reacts to it.
  SLUICE_ABI void run_for(std::chrono::nanoseconds duration);

  /// Lets only `except` more pieces of this work end, until resume() or the next hold().
  SLUICE_ABI void hold(std::size_t device, Work work, std::size_t except = 0);
  /// Undoes hold().
  SLUICE_ABI void resume(std::size_t device, Work work);
  /// Makes the next `count` attempts fail. A count of 0 takes that back.
  SLUICE_ABI void fail(std::size_t device, Fault fault, std::size_t count = 1);
  /// Kills the device: its queued work never runs.
  SLUICE_ABI void lose(std::size_t device);
  /// Changes how much can be allocated, as when another process takes or frees memory.
  SLUICE_ABI void set_memory(std::size_t device, std::size_t memory_bytes);
  /// The device memory that is allocated now.
  [[nodiscard]] SLUICE_ABI std::size_t allocated_bytes(std::size_t device) const;

 private:
  std::shared_ptr<detail::World> world_;
};

}  // namespace sluice
