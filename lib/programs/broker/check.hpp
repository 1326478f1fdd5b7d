#pragma once

#include "broker/config.hpp"

namespace sluice::broker {

// What was read from the file and from the state file, for --check. It is safe for a terminal, and leaves the
// token out.
std::string summary_of(const Config& config, const share::Records& records);

}  // namespace sluice::broker
