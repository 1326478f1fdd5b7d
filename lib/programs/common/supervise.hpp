#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

namespace sluice::tools {

struct Supervision {
  std::string program;  // This one's name, for messages.
  std::vector<std::string> command;
  std::map<std::string, std::string> variables = {};  // Added to the command's environment.
  // Called once the command has started, in a process that outlasts it even if this one is killed. What it
  // returns is destroyed there when all has ended.
  std::function<std::shared_ptr<const void>()> alongside = {};
};

// Takes what follows "--" off the end of the arguments. CLI11 would take one such as [a,b] for a list.
std::vector<std::string> take_command(int& argc, char** argv);

// Runs a command with no shell, and returns its exit status as a shell would, once all that it started has
// ended too. Signals are passed on, and all of it is killed if this process dies, so that none outlives a
// claim or a lease.
int supervise(const Supervision& job);

}  // namespace sluice::tools
