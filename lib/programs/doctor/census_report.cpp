#include "doctor/census_report.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "common/text.hpp"

namespace sluice::doctor {
namespace {

using tools::Json;
using tools::printable;

template <class T>
Json or_null(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

std::string mebibytes(std::optional<std::size_t> bytes) {
  return bytes ? fmt::format("{} MiB", *bytes / MiB) : "unknown";
}
std::string percentage(std::optional<unsigned> value) {
  return value ? fmt::format("{}%", *value) : "unknown";
}

Json processes_json(const std::vector<share::Process>& processes) {
  Json all = Json::array();
  for (const share::Process& process : processes) {
    all.push_back({{"pid", process.pid},
                   {"bytes", or_null(process.bytes)},
                   {"utilisation", or_null(process.utilisation)},
                   {"identity", to_string(process.identity)},
                   {"user", process.user},
                   {"command", process.command},
                   {"container", process.container},
                   {"pod", process.pod}});
  }
  return all;
}

std::string process_rows(const share::Card& card) {
  constexpr std::size_t id_digits = 64;  // A container's id is shown as Docker shortens it, and a name whole.
  const auto row = [](const auto&... cells) {
    return fmt::format("  {:>8}  {:>10}  {:>7}  {:<12}  {:<12}  {}\n", cells...);
  };
  std::string rows = row("pid", "memory", "busy", "user", "container", "command");
  for (const share::Process& process : card.processes) {
    const bool is_likely = process.identity == share::Identity::likely;
    const std::string command = process.identity == share::Identity::unknown
                                    ? "(owner unknown)"
                                    : (is_likely ? "(probably) " : "") + printable(process.command);
    const std::string container =
        process.container.substr(0, process.container.size() == id_digits ? 12 : SIZE_MAX);
    const std::string pod = process.pod.empty() ? "" : fmt::format("(pod {}) ", process.pod);
    rows += row(process.pid, mebibytes(process.bytes), percentage(process.utilisation),
                printable(process.user), printable(container), pod + command);
  }
  return rows;
}

}  // namespace

std::string title_of(const share::Card& card) {
  const std::string names = printable(card.name + ", " + card.uuid);
  if (card.ordinal) return fmt::format("card {} ({})", *card.ordinal, names);
  return fmt::format("{} ({})", card.hidden ? "a hidden card" : "a card", names);
}

std::string census_table(std::span<const share::Card> cards, const Status& nvml) {
  std::string text;
  const auto row = [&](std::string_view name, const std::string& value) {
    text += fmt::format("  {:<12}{}\n", name, value);
  };
  if (cards.empty()) text = "no card was found" + (nvml ? "" : ": " + printable(nvml.message())) + "\n";
  for (const share::Card& card : cards) {
    text += (text.empty() ? "" : "\n") + title_of(card) + "\n";
    row("memory",
        card.source == share::Source::none
            ? "unknown"
            : fmt::format("{} used, {} free, of {} (from {})", mebibytes(card.used_bytes),
                          mebibytes(card.free_bytes), mebibytes(card.total_bytes), to_string(card.source)));
    if (card.driver_bytes > 0) row("driver", mebibytes(card.driver_bytes));
    row("unexplained", mebibytes(card.unexplained_bytes));
    row("busy", percentage(card.utilisation));
    row("place",
        fmt::format("PCI {}, NUMA node {}", card.pci_bus_id.empty() ? "unknown" : printable(card.pci_bus_id),
                    card.numa_node ? std::to_string(*card.numa_node) : "unknown"));
    row("peers", card.peers.empty() ? "none known" : fmt::format("{}", fmt::join(card.peers, ", ")));
    for (const std::string& note : card.notes) row("note", printable(note));
    if (!card.processes.empty()) text += process_rows(card);
  }
  return text;
}

Json census_json(std::span<const share::Card> cards, const Status& nvml) {
  Json all = Json::array();
  for (const share::Card& card : cards) {
    all.push_back({{"uuid", card.uuid},
                   {"name", card.name},
                   {"ordinal", or_null(card.ordinal)},
                   {"hidden", card.hidden},
                   {"pci_bus_id", card.pci_bus_id},
                   {"numa_node", or_null(card.numa_node)},
                   {"peers", card.peers},
                   {"source", to_string(card.source)},
                   {"total_bytes", card.total_bytes},
                   {"used_bytes", card.used_bytes},
                   {"free_bytes", card.free_bytes},
                   {"driver_bytes", card.driver_bytes},
                   {"unexplained_bytes", card.unexplained_bytes},
                   {"utilisation", or_null(card.utilisation)},
                   {"processes", processes_json(card.processes)},
                   {"notes", card.notes}});
  }
  return {{"nvml", nvml.message()}, {"cards", all}};
}

Json breach_json(const share::Breach& breach) {
  return {{"card", breach.card},
          {"container", breach.container},
          {"pod", breach.pod},
          {"held_bytes", breach.held_bytes},
          {"limit_bytes", breach.limit_bytes},
          {"signal", breach.signal},
          {"processes", processes_json(breach.processes)},
          {"message", breach.message}};
}

}  // namespace sluice::doctor
