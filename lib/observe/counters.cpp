#include <fmt/format.h>

#include "observe/counter_fields.hpp"
#include "observe/reports.hpp"

namespace sluice {

Counters& Counters::operator+=(const Counters& other) noexcept {
  for (const detail::CounterField& field : detail::counter_fields) this->*field.member += other.*field.member;
  return *this;
}

std::string detail::counters_table(std::span<const DeviceCounters> devices, const HostUsage& host) {
  std::string table = fmt::format("{:<22}", "");
  for (std::size_t index = 0; index < devices.size(); ++index) {
    table += fmt::format(" {:>16}", fmt::format("device {}", index));
  }
  for (const CounterField& field : counter_fields) {
    table += fmt::format("\n{:<22}", field.name);
    for (const DeviceCounters& device : devices) {
      table += fmt::format(" {:>16}", device.counters.*field.member);
    }
  }
  table += fmt::format("\n\n{:<22} {:>16}", "", "host");
  for (const HostField& field : host_fields) {
    table += fmt::format("\n{:<22} {:>16}", field.name, host.*field.member);
  }
  return table + "\n";
}

}  // namespace sluice
