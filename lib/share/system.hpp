// What the kernel says about processes, memory and buses. `root` is where /proc and /sys are.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "sluice/share/census.hpp"

namespace sluice::share::detail {

// Fills in who a process is, if there is more to go on than its id.
void identify(const std::filesystem::path& root, Process& process);

// Sends `signal` only if the process that now has this id is the one that was identified.
Status signal_process(const Process& process, int signal);

struct HostMemory {
  std::size_t total_bytes = 0;
  // With the page cache that can be dropped, and within the control group's limit.
  std::size_t available_bytes = 0;
};
std::optional<HostMemory> host_memory(const std::filesystem::path& root);

std::optional<int> numa_node(const std::filesystem::path& root, const std::string& pci_bus_id);

}  // namespace sluice::share::detail
