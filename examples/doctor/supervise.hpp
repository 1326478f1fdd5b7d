#pragma once

#include <string>
#include <vector>

namespace sluice::doctor {

// Runs a command with no shell, on one card, and returns its exit status as a shell would. Signals that ask
// this process to end are passed on, and the command is killed if this process dies, so that it never
// outlives a claim.
int supervise(std::vector<std::string> command, const std::string& card_uuid);

}  // namespace sluice::doctor
