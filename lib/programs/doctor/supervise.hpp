#pragma once

#include <string>
#include <vector>

namespace sluice::doctor {

// Runs a command with no shell, on one card, and returns its exit status as a shell would, once all that it
// started has ended too. Signals are passed on, and all of it is killed if this process dies, so that none
// outlives a claim.
int supervise(std::vector<std::string> command, const std::string& card_uuid);

}  // namespace sluice::doctor
