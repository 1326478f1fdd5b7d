// Where a census gets its facts. A test supplies a machine of its own.
#pragma once

#include <cstddef>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace sluice::share::detail {

// What CUDA says without creating a context.
struct CudaCard {
  std::string uuid;  // With no "GPU-" or "MIG-" in front, since CUDA does not say which.
  std::string name = {};
  std::string pci_bus_id = {};
  std::size_t total_bytes = 0;
  bool integrated = false;
  std::vector<int> peers = {};
};

struct Probes {
  std::string nvml_library = "libnvidia-ml.so.1";        // An install with only the driver has no plain .so.
  std::filesystem::path root = "/";                      // Of /proc and /sys.
  std::optional<std::vector<CudaCard>> cuda_cards = {};  // By ordinal. Empty if CUDA cannot be asked.
  std::function<std::optional<std::size_t>(int ordinal)> cuda_free_bytes = {};
};

Probes this_machine();

}  // namespace sluice::share::detail
