/// @file
/// Refusing a job that cannot fit before it reads any data, and reserving the memory of one that can.
#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string>

#include "sluice/graph.hpp"
#include "sluice/share/census.hpp"

namespace sluice::share {

/// The most that a job takes. Fill it in by hand, or with estimate().
struct Demand {
  DeviceOptions device = {};          ///< For each device.
  std::size_t devices = 1;            ///< How many there will be.
  std::size_t scratch_bytes = 0;      ///< On each device, outside the pool: a library's workspace, say.
  std::size_t home_bytes = 0;         ///< Host memory that the job will allocate for its data.
  std::size_t mirror_bytes = 0;       ///< Host memory for temporaries that are written back.
  std::size_t bookkeeping_bytes = 0;  ///< Host memory for sluice's records.
  std::size_t file_mirror_bytes = 0;  ///< Host memory for the data whose homes are in files.
  std::size_t spill_bytes = 0;        ///< Room in the spill folder.

  /// The pool, or the least that it may be, and the scratch. Each is rounded up to the driver's 2 MiB.
  [[nodiscard]] SLUICE_ABI std::size_t device_bytes() const noexcept;
  /// Homes, mirrors, bookkeeping, and every device's staging buffer.
  [[nodiscard]] SLUICE_ABI std::size_t host_bytes() const noexcept;
};

/// The demand of running `graph` on devices with these options. It needs no device, and takes one pass over
/// the graph. Any temporary might be written back, so it counts them all.
SLUICE_ABI Demand estimate(const graph::Graph& graph, const DeviceOptions& device = {},
                           std::size_t devices = 1);
/// The same, but on one device with a known capacity it counts only the temporaries that `plan` has alive at
/// once. Throws Error if that is not a plan of `graph`.
SLUICE_ABI Demand estimate(const graph::Graph& graph, const graph::Plan& plan, const DeviceOptions& device,
                           std::size_t devices = 1);

/// The same demand in a context with these options: the mirrors stay within their budget, and if the
/// temporaries' may not, any of them may be spilled.
SLUICE_ABI Demand within(Demand demand, const ContextOptions& options);

/// What there is to be had. An empty figure is not checked.
struct Supply {
  std::optional<std::size_t> device_bytes = {};  ///< Free on the device.
  std::optional<std::size_t> host_bytes = {};    ///< Available on the host.
  bool is_one_memory = false;  ///< The device's memory is the host's, so both demands count against it.
  std::string description = "the device";  ///< For messages: which it is, and where the figure came from.
  std::string holders = {};                ///< For messages: who has the rest.
  std::optional<std::size_t> spill_bytes = {};  ///< Free in the spill folder.
};

/// The host's available memory, within this process's control group, and no figure for the device.
SLUICE_ABI Supply host_supply();
/// What this process may still write to the file system of `folder`, if the system says.
SLUICE_ABI std::optional<std::size_t> free_bytes_in(const std::string& folder);
/// The host's supply, and what `card` had free.
SLUICE_ABI Supply supply_of(const Card& card);

/// Success, or an error with the MiB needed and free, and what to lower. It touches no device.
SLUICE_ABI Status check(const Demand& demand, const Supply& supply);

/// A device whose memory is reserved.
struct Admission {
  Place device;  ///< In the context.
  std::shared_ptr<void>
      scratch;  ///< The scratch memory, if any was asked for. Let go of it before the context ends.
};

/// Checks the demand, allocates the scratch, and adds the device, which allocates the pool. So the device's
/// memory is certain from here on, unless DeviceOptions::allocate_at_first_use puts the pool's admission off
/// until then. Host memory is only checked, since Linux reserves none that is not touched. Blocks. Throws
/// Error, and then holds no memory.
SLUICE_ABI Admission admit(Context& context, std::unique_ptr<Backend> backend, const Demand& demand,
                           const Supply& supply = host_supply());

}  // namespace sluice::share
