// A context that is destroyed after main() returns, with resident data, a parked task and a held grant.
#include <array>
#include <cstdlib>

#include "common/hardware.hpp"

namespace {

struct ExpectCancellation {
  ~ExpectCancellation() {
    if (!cancelled) std::_Exit(1);
  }
  bool cancelled = false;
};

// Destroyed from the bottom up, so the handles outlive the context.
ExpectCancellation expectation;
std::array<char, 256> home;
sluice::Grant held;
sluice::Data resident;
sluice::Context context;

}  // namespace

int main() try {
  using namespace sluice;
  tools::Hardware hardware(tools::is_present(tools::Kind::cuda) ? tools::Kind::cuda : tools::Kind::host);
  const Place device = context.add_device(hardware.device(0), {.capacity_bytes = home.size()});
  resident = context.wrap(home.data(), home.size());
  held = context.acquire_blocking(device, {update(resident)}).value();
  context.submit(
      device, {write(context.temporary(1))}, [](const Launch&) {},
      [](const Status& outcome) { expectation.cancelled = outcome.code() == Code::cancelled; });
} catch (...) {
  return 2;
}
