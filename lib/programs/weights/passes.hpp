// Streams a model's weights through a device that holds only part of them, pass after pass.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "common/hardware.hpp"
#include "sluice/graph.hpp"
#include "weights/safetensors.hpp"

namespace sluice::tools {

struct PassSettings {
  Kind backend = Kind::sim;                        // The bodies are host functions, so it cannot be `cuda`.
  std::optional<std::size_t> capacity_bytes = {};  // By default, half the weights, or the largest task.
  std::size_t passes = 6;
  double body_gbps = 100;  // How fast a body reads its tensor, on the simulator's clock and in the plan.
};

struct LastPass {
  std::size_t capacity_bytes = 0;
  std::uint64_t loaded_bytes = 0;
  double seconds = 0;
};

// Each task folds one tensor into a running checksum. Throws Error, also if that comes out wrong.
LastPass run_passes(const Safetensors& model, graph::Policy policy, const PassSettings& settings);

}  // namespace sluice::tools
