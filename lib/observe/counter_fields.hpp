#pragma once

#include <array>
#include <cstdint>

#include "sluice/counters.hpp"

namespace sluice::detail {

struct CounterField {
  const char* name;
  std::uint64_t Counters::* member;
};

inline constexpr std::array counter_fields = {
    CounterField{"tasks", &Counters::tasks},
    CounterField{"hits", &Counters::hits},
    CounterField{"misses", &Counters::misses},
    CounterField{"loaded_bytes", &Counters::loaded_bytes},
    CounterField{"stored_bytes", &Counters::stored_bytes},
    CounterField{"peer_bytes", &Counters::peer_bytes},
    CounterField{"staged_bytes", &Counters::staged_bytes},
    CounterField{"evictions", &Counters::evictions},
    CounterField{"write_backs", &Counters::write_backs},
    CounterField{"superseded_write_backs", &Counters::superseded_write_backs},
    CounterField{"reclaimed_copies", &Counters::reclaimed_copies},
    CounterField{"reclaimed_bytes", &Counters::reclaimed_bytes},
    CounterField{"failed_copies", &Counters::failed_copies},
    CounterField{"parks", &Counters::parks},
    CounterField{"wakeups", &Counters::wakeups},
    CounterField{"futile_wakeups", &Counters::futile_wakeups},
    CounterField{"starved_ns", &Counters::starved_ns},
};
static_assert(sizeof(Counters) == counter_fields.size() * sizeof(std::uint64_t), "every counter is listed");

struct HostField {
  const char* name;
  std::uint64_t HostUsage::* member;
};

inline constexpr std::array host_fields = {
    HostField{"mirror_bytes", &HostUsage::mirror_bytes},
    HostField{"peak_mirror_bytes", &HostUsage::peak_mirror_bytes},
    HostField{"mapped_bytes", &HostUsage::mapped_bytes},
    HostField{"pinned_bytes", &HostUsage::pinned_bytes},
    HostField{"spilled_bytes", &HostUsage::spilled_bytes},
    HostField{"parked_requests", &HostUsage::parked_requests},
    HostField{"parks", &HostUsage::parks},
    HostField{"evictions", &HostUsage::evictions},
    HostField{"disk_read_bytes", &HostUsage::disk_read_bytes},
    HostField{"disk_written_bytes", &HostUsage::disk_written_bytes},
    HostField{"failed_disk_copies", &HostUsage::failed_disk_copies},
};
static_assert(sizeof(HostUsage) == host_fields.size() * sizeof(std::uint64_t), "every figure is listed");

}  // namespace sluice::detail
