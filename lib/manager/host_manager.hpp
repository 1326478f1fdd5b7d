#pragma once

#include "manager/manager.hpp"

namespace sluice::detail {

// The host as a place. It has no arena and no work in flight: its requests only wait for mirrors.
class HostManager final : public Manager {
 public:
  explicit HostManager(Core& core) : Manager(core, Place{}) {}

 private:
  void begin(Request& request) override;
  void supply(Request& request) override;
  void unwind(Request& /*request*/) override {}
  void released(Request& request) override;

  Verdict prepare(FlowState& flow, Waiter* waiter);
  void grant_mirrors(Request& request);
};

}  // namespace sluice::detail
