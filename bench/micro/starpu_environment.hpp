#pragma once

#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <map>
#include <string>

namespace sluice::bench {

// Adds `variables` to what every run of StarPU needs. An empty value unsets one.
// NOLINTBEGIN(concurrency-mt-unsafe): no other thread reads the environment while StarPU is down.
inline void set_starpu_environment(std::map<std::string, std::string> variables) {
  const std::filesystem::path home =
      std::filesystem::temp_directory_path() / ("sluice-starpu-" + std::to_string(getuid()));
  std::filesystem::create_directories(home);
  variables.insert(
      {{"STARPU_HOME", home}, {"STARPU_SILENT", "1"}, {"STARPU_NCUDA", "0"}, {"STARPU_OPENCL_ON_CPUS", "1"}});
  for (const auto& [name, value] : variables) {
    if (value.empty()) {
      unsetenv(name.c_str());
    } else {
      setenv(name.c_str(), value.c_str(), 1);
    }
  }
}
// NOLINTEND(concurrency-mt-unsafe)

}  // namespace sluice::bench
