// How messages refer to cards and processes.
#pragma once

#include <fmt/format.h>

#include <string>

#include "sluice/share/census.hpp"
#include "support/mebibytes.hpp"

namespace sluice::share::detail {

using sluice::detail::in_mebibytes;

inline std::string describe(const Card& card) {
  return card.ordinal ? fmt::format("card {} ({})", *card.ordinal, card.uuid) : "card " + card.uuid;
}

inline std::string short_container_id(const std::string& id) { return id.substr(0, 12); }

inline std::string describe(const Process& process) {
  constexpr std::size_t longest_command = 80;
  if (process.identity == Identity::unknown) {
    return fmt::format("an unknown owner (the driver's process {})", process.pid);
  }
  return fmt::format(
      "process {} ({}{}: {}{})", process.pid, process.identity == Identity::likely ? "probably " : "",
      process.user, process.command.substr(0, longest_command),
      process.container.empty() ? "" : ", in container " + short_container_id(process.container));
}

}  // namespace sluice::share::detail
