#pragma once

#include "parts/haul.hpp"

namespace sluice::detail {

class Core;

// Runs the hauls of a context's families. Thread-safe.
class Hauling final : public Hauler {
 public:
  explicit Hauling(Core& core) noexcept : core_(core) {}

  void start(Claim& claim) noexcept override;
  [[nodiscard]] bool can_copy_within(DeviceId device) const noexcept override;

 private:
  Core& core_;
};

}  // namespace sluice::detail
