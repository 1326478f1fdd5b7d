// How messages refer to cards and processes.
#pragma once

#include <fmt/format.h>

#include <string>

#include "share/control_groups.hpp"
#include "sluice/share/census.hpp"
#include "support/mebibytes.hpp"

namespace sluice::share::detail {

using sluice::detail::in_mebibytes;

inline std::string describe(const Card& card) {
  return card.ordinal ? fmt::format("card {} ({})", *card.ordinal, card.uuid) : "card " + card.uuid;
}

inline std::string describe_holder(const std::string& name) {
  return name.empty() ? "an unnamed holder" : fmt::format("'{}'", name);
}

// An id is shortened as Docker does it.
inline std::string describe_place(const std::string& container, const std::string& pod) {
  if (container.empty()) return pod.empty() ? "" : "pod " + pod;
  return fmt::format("container {}{}", is_container_id(container) ? container.substr(0, 12) : container,
                     pod.empty() ? "" : " of pod " + pod);
}

inline std::string describe(const Process& process) {
  constexpr std::size_t longest_command = 80;
  if (process.identity == Identity::unknown) {
    return fmt::format("an unknown owner (the driver's process {})", process.pid);
  }
  const std::string place = describe_place(process.container, process.pod);
  return fmt::format("process {} ({}{}: {}{})", process.pid,
                     process.identity == Identity::likely ? "probably " : "", process.user,
                     process.command.substr(0, longest_command), place.empty() ? "" : ", in " + place);
}

}  // namespace sluice::share::detail
