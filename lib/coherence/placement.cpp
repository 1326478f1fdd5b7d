// The placement rules for a runtime's dependency code.
#include <algorithm>

#include "sluice/place.hpp"

namespace sluice {

bool needs_push_out(std::span<const Successor> successors, Network network) noexcept {
  return std::ranges::any_of(successors, [&](const Successor& successor) {
    return successor.remote ? !network.reads_device_memory : !successor.has_device_body || !successor.linked;
  });
}

Place receiving_place(std::span<const Consumer> consumers, Network network, Message message) noexcept {
  if (message.packed || !network.writes_device_memory) return {};
  if (!std::ranges::all_of(consumers, &Consumer::has_device_body)) return {};
  const auto bound =
      std::ranges::find_if(consumers, [](const Consumer& each) { return !each.place.is_host(); });
  return bound == consumers.end() ? Place{} : bound->place;
}

}  // namespace sluice
