// What one census says against some limits. Nothing here has any effect.
#pragma once

#include <span>

#include "sluice/share/watcher.hpp"

namespace sluice::share::detail {

std::vector<Breach> breaches_on(const Card& card, std::span<const Limit> limits);

// Why memory on this card could pass the limits unseen, or nothing.
std::string blindness_on(const Card& card, std::span<const Limit> limits);

}  // namespace sluice::share::detail
