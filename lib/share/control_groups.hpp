#pragma once

#include <string>

namespace sluice::share::detail {

// Each is empty if the control groups do not show one.
struct Whereabouts {
  std::string container;  // An id of 64 hex digits, or a name.
  std::string pod;        // Kubernetes's UID for it.
};

// From the text of /proc/PID/cgroup.
Whereabouts whereabouts_in(const std::string& groups);

bool is_container_id(const std::string& container);

}  // namespace sluice::share::detail
