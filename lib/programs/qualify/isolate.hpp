#pragma once

#include <chrono>
#include <functional>

#include "qualify/report.hpp"

namespace sluice::qualify {

// Runs `work` in a child process, because a CUDA error can outlast every context in its process. What the
// child throws, a crash and a hang each become a problem. The caller must not have used CUDA or started
// threads.
Findings isolate(const std::function<void(Findings&)>& work, std::chrono::seconds patience);

}  // namespace sluice::qualify
