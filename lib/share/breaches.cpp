#include "share/breaches.hpp"

#include <algorithm>

#include "share/saturating.hpp"
#include "share/wording.hpp"

namespace sluice::share::detail {
namespace {

bool is_on(const Limit& limit, const Card& card) { return limit.card.empty() || limit.card == card.uuid; }
bool names_some(const Limit& limit) { return !limit.container.empty() || !limit.pod.empty(); }

// A name must match whole, or a limit on "web" would be one on "web2" too.
bool selects(const Limit& limit, const Process& process) {
  const bool is_its_container =
      limit.container.empty() || limit.container == process.container ||
      (is_container_id(process.container) && process.container.starts_with(limit.container));
  return is_its_container && process.pod.starts_with(limit.pod);
}

// A breach with nothing in it yet, for the group that `process` is added up in. Empty if it is in none.
std::optional<Breach> group_of(const Process& process, Limit::Per per) {
  if (per == Limit::Per::process) return Breach{};
  if (per == Limit::Per::pod) {
    return process.pod.empty() ? std::nullopt : std::optional(Breach{.pod = process.pod});
  }
  if (process.container.empty()) return std::nullopt;
  return Breach{.container = process.container, .pod = process.pod};
}

std::vector<Breach> groups_under(const Limit& limit, const Card& card, std::span<const Limit> limits) {
  std::vector<Breach> groups;
  for (const Process& process : card.processes) {
    const auto is_its_own = [&](const Limit& other) {
      return &other != &limit && names_some(other) && is_on(other, card) && selects(other, process);
    };
    const std::optional<Breach> fresh = group_of(process, limit.per);
    if (!fresh || !selects(limit, process) ||
        (limit.is_fallback && std::ranges::any_of(limits, is_its_own))) {
      continue;
    }
    const auto known = std::ranges::find_if(groups, [&](const Breach& each) {
      return limit.per != Limit::Per::process && each.container == fresh->container && each.pod == fresh->pod;
    });
    Breach& group = known != groups.end() ? *known : groups.emplace_back(*fresh);
    group.processes.push_back(process);
    group.held_bytes = sum({group.held_bytes, process.bytes.value_or(0)});
  }
  return groups;
}

std::size_t bytes_allowed(const Limit& limit, const Card& card) {
  const std::size_t bytes = limit.bytes.value_or(SIZE_MAX);
  if (!limit.share || card.source == Source::none) return bytes;
  return std::min(bytes, static_cast<std::size_t>(*limit.share * static_cast<double>(card.total_bytes)));
}

}  // namespace

std::vector<Breach> breaches_on(const Card& card, std::span<const Limit> limits) {
  std::vector<Breach> breaches;
  for (std::size_t index = 0; index < limits.size(); ++index) {
    const Limit& limit = limits[index];
    if (!is_on(limit, card)) continue;
    for (Breach& group : groups_under(limit, card, limits)) {
      group.limit_bytes = bytes_allowed(limit, card);
      if (group.held_bytes <= group.limit_bytes) continue;
      group.limit_index = index;
      group.card = card.uuid;
      group.message =
          fmt::format("{} holds {} on {}, over its limit of {}",
                      limit.per == Limit::Per::process ? describe(group.processes.front())
                                                       : describe_place(group.container, group.pod),
                      in_mebibytes(group.held_bytes), describe(card), in_mebibytes(group.limit_bytes));
      breaches.push_back(std::move(group));
    }
  }
  return breaches;
}

std::string blindness_on(const Card& card, std::span<const Limit> limits) {
  if (std::ranges::none_of(limits, [&](const Limit& limit) { return is_on(limit, card); })) return {};
  const auto blind = [&](const std::string& why) {
    return fmt::format("no limit can be held on {}, because {}", describe(card), why);
  };
  // An idle card has some hundreds of MiB in use that belong to no process.
  const std::size_t idle_bytes = std::min(GiB, card.total_bytes / 8);
  if (card.processes.empty()) {
    if (card.source != Source::nvml) return blind("NVML lists no processes for it");
    return card.unexplained_bytes <= idle_bytes
               ? ""
               : blind(
                     fmt::format("{} are in use and no process's memory can be seen; in a container, use the "
                                 "host's PID namespace",
                                 in_mebibytes(card.unexplained_bytes)));
  }
  if (std::ranges::none_of(card.processes, [](const Process& each) { return each.bytes.has_value(); })) {
    return blind("the driver lists processes, but no process's memory can be seen");
  }
  const bool needs_owners = std::ranges::all_of(limits, [&](const Limit& limit) {
    return !is_on(limit, card) || limit.per != Limit::Per::process || names_some(limit);
  });
  const auto is_unknown = [](const Process& each) { return each.identity == Identity::unknown; };
  return needs_owners && std::ranges::all_of(card.processes, is_unknown)
             ? blind("no process's container can be seen; use the host's PID namespace")
             : "";
}

}  // namespace sluice::share::detail
