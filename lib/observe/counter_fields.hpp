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

}  // namespace sluice::detail
