/// @file
/// What a device has done, and what it holds now.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "sluice/export.h"
#include "sluice/standard.hpp"

namespace sluice {

/// Totals since the device was added. Bytes are the data's own, without padding.
struct Counters {
  std::uint64_t tasks = 0;                   ///< Grants given.
  std::uint64_t hits = 0;                    ///< Flows that found their value on the device.
  std::uint64_t misses = 0;                  ///< Values fetched.
  std::uint64_t loaded_bytes = 0;            ///< Copied from the host.
  std::uint64_t stored_bytes = 0;            ///< Copied to the host.
  std::uint64_t peer_bytes = 0;              ///< Copied from other devices.
  std::uint64_t staged_bytes = 0;            ///< The loads and stores that found their host memory unpinned.
  std::uint64_t evictions = 0;               ///< Copies dropped to make room.
  std::uint64_t write_backs = 0;             ///< Write-backs that ended, however they did.
  std::uint64_t superseded_write_backs = 0;  ///< Those whose value was out of date by their end.
  std::uint64_t reclaimed_copies = 0;        ///< Copies that a write-back's end made reclaimable.
  std::uint64_t reclaimed_bytes = 0;         ///< The device memory that those take.
  std::uint64_t failed_copies = 0;           ///< Attempts at a copy that failed.
  std::uint64_t parks = 0;                   ///< Times that a request had to wait for room.
  std::uint64_t wakeups = 0;                 ///< Times that a parked request was woken.
  std::uint64_t futile_wakeups = 0;          ///< Those after which it had to park again.
  std::uint64_t starved_ns = 0;              ///< The time during which some request was waiting for room.

  /// Adds another device's totals.
  SLUICE_ABI Counters& operator+=(const Counters& other) noexcept;
};

/// A device at one instant. The five kinds of bytes add up to the capacity.
struct Usage {
  std::size_t capacity_bytes = 0;              ///< The size of the pool.
  std::size_t in_use_bytes = 0;                ///< Kept in place by a task or a fetch.
  std::size_t writing_back_bytes = 0;          ///< Otherwise, on their way to the host.
  std::size_t owned_bytes = 0;                 ///< Otherwise, newer than the host's.
  std::size_t clean_bytes = 0;                 ///< Otherwise, safe to drop.
  std::size_t free_bytes = 0;                  ///< Unoccupied.
  std::size_t largest_hole_bytes = 0;          ///< The longest unoccupied run.
  std::size_t parked_requests = 0;             ///< Requests that wait for room.
  bool has_pool = false;                       ///< Whether the pool is allocated just now.
  std::vector<std::size_t> tenant_bytes = {};  ///< What each tenant's copies take, if there are tenants.
  std::uint64_t next_position = 0;             ///< The place after that of the last task to be given room.
};

/// The host and the disk below it. Mirrors are those that sluice allocates, and not the caller's own memory.
struct HostUsage {
  std::uint64_t mirror_bytes = 0;       ///< In mirrors now. This is what `mirror_budget_bytes` bounds.
  std::uint64_t peak_mirror_bytes = 0;  ///< The most that it has been.
  std::uint64_t mapped_bytes = 0;       ///< The addresses that are kept for mirrors, touched or not.
  std::uint64_t pinned_bytes = 0;       ///< Those of them that are pinned.
  std::uint64_t spilled_bytes = 0;      ///< In use in the spill file now.
  std::uint64_t parked_requests = 0;    ///< Requests and transfers that wait for a mirror, a turn or a merge.
  std::uint64_t parks = 0;              ///< Times that one had to wait.
  std::uint64_t evictions = 0;          ///< Mirrors that had the value, and were taken back.
  std::uint64_t disk_read_bytes = 0;    ///< Read from the spill file and from wrapped files.
  std::uint64_t disk_written_bytes = 0;  ///< Written to them.
  std::uint64_t failed_disk_copies = 0;  ///< Reads and writes that failed.
};

/// What Context::report() writes.
enum class Report : std::uint8_t {
  counters_table = 0,  ///< Every device's counters and the host's, for people.
  counters_json = 1,   ///< The same, for programs.
  timeline = 2,        ///< The journal in Chrome's trace format, for Perfetto.
  trace = 3,           ///< The journal's tasks as a trace, for sluice-replay.
};

}  // namespace sluice
