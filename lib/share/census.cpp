#include "sluice/share/census.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>

#include "share/nvml.hpp"
#include "share/probes.hpp"
#include "share/system.hpp"
#include "share/wording.hpp"

namespace sluice::share {
namespace detail {
namespace {

std::string in_lower_case(std::string text) {
  for (char& letter : text) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return text;
}

void balance(Card& card) {
  card.free_bytes = std::min(card.free_bytes, card.total_bytes);
  card.used_bytes = card.total_bytes - card.free_bytes;
  card.driver_bytes = std::min(card.driver_bytes, card.used_bytes);
  card.unexplained_bytes = card.used_bytes - card.driver_bytes;
  for (const Process& process : card.processes) {
    card.unexplained_bytes -= std::min(card.unexplained_bytes, process.bytes.value_or(0));
  }
  std::ranges::sort(card.processes, [](const Process& a, const Process& b) {
    return std::pair(a.bytes, b.pid) > std::pair(b.bytes, a.pid);
  });
}

}  // namespace

class Surveyor {
 public:
  explicit Surveyor(const Probes& probes) : probes_(probes), nvml_(probes.nvml_library) {}

  [[nodiscard]] const Status& nvml_status() const noexcept { return nvml_.status(); }

  // The two libraries number the cards differently, and NVML ignores CUDA_VISIBLE_DEVICES, so only UUIDs
  // match them.
  [[nodiscard]] std::vector<Nvml::Device> list() const {
    std::vector<Nvml::Device> rest = nvml_.devices();
    if (!probes_.cuda_cards) return rest;
    std::vector<Nvml::Device> all;
    for (const CudaCard& seen : *probes_.cuda_cards) {
      const auto match = std::ranges::find_if(
          rest, [&](const Nvml::Device& each) { return in_lower_case(each.card.uuid).ends_with(seen.uuid); });
      if (match == rest.end()) {
        all.push_back(
            {nullptr,
             {.uuid = "GPU-" + seen.uuid, .name = seen.name, .pci_bus_id = in_lower_case(seen.pci_bus_id)}});
      } else {
        all.push_back(*match);
        rest.erase(match);
      }
      all.back().card.ordinal = static_cast<int>(all.size() - 1);
      all.back().card.peers = seen.peers;
    }
    for (Nvml::Device& device : rest) device.card.hidden = true;
    all.insert(all.end(), rest.begin(), rest.end());
    return all;
  }

  [[nodiscard]] Card measure(Nvml::Device device) const {
    Card& card = device.card;
    if (device.handle) {
      nvml_.measure(device.handle, card);
    } else {
      card.notes.push_back(nvml_.status() ? "NVML does not list this card" : nvml_.status().message());
    }
    if (card.ordinal) fall_back(probes_.cuda_cards->at(*card.ordinal), card);
    for (Process& process : card.processes) identify(probes_.root, process);
    card.numa_node = numa_node(probes_.root, card.pci_bus_id);
    balance(card);
    return card;
  }

 private:
  // On an integrated GPU the driver's figure leaves out the page cache, which would be dropped to make room.
  void fall_back(const CudaCard& seen, Card& card) const {
    if (const auto host = seen.integrated ? host_memory(probes_.root) : std::nullopt) {
      card.source = Source::system;
      card.total_bytes = host->total_bytes;
      card.free_bytes = host->available_bytes;
    } else if (const auto free_bytes =
                   card.source == Source::none ? probes_.cuda_free_bytes(*card.ordinal) : std::nullopt) {
      card.source = Source::cuda;
      card.total_bytes = seen.total_bytes;
      card.free_bytes = *free_bytes;
      card.notes.emplace_back("the figures are CUDA's, and count this process's own context as used");
    } else if (card.source == Source::none) {
      card.notes.emplace_back(
          "CUDA gave no figures either, as happens when the card is in use in exclusive mode");
    }
  }

  const Probes probes_;
  const Nvml nvml_;
};

}  // namespace detail

Census::Census() : Census(detail::this_machine()) {}
Census::Census(const detail::Probes& probes) : surveyor_(std::make_shared<const detail::Surveyor>(probes)) {}

Status Census::nvml() const { return surveyor_->nvml_status(); }

std::vector<Card> Census::cards() const {
  std::vector<Card> cards;
  for (detail::Nvml::Device& device : surveyor_->list()) {
    cards.push_back(surveyor_->measure(std::move(device)));
  }
  return cards;
}

Result<Card> Census::card(std::string_view id) const {
  const std::string wanted = detail::in_lower_case(std::string(id));
  std::vector<detail::Nvml::Device> found = surveyor_->list();
  const std::size_t count = found.size();
  std::erase_if(found, [&](const detail::Nvml::Device& device) {
    const bool by_ordinal = device.card.ordinal && std::to_string(*device.card.ordinal) == wanted;
    return wanted.empty() || (!by_ordinal && !detail::in_lower_case(device.card.uuid).starts_with(wanted));
  });
  if (found.size() == 1) return surveyor_->measure(std::move(found.front()));
  if (!found.empty()) {
    return Error(Code::invalid_argument, fmt::format("'{}' starts the UUIDs of {} cards", id, found.size()));
  }
  return Error(Code::unavailable,
               fmt::format("none of the {} cards found has '{}' as its CUDA ordinal or its UUID{}", count, id,
                           nvml() ? "" : "; " + nvml().message()));
}

std::string describe_holders(const Card& card) {
  constexpr std::size_t most_listed = 8;
  std::string text;
  const auto add = [&](const std::string& part) { text += (text.empty() ? "" : "; ") + part; };
  for (std::size_t index = 0; index < std::min(card.processes.size(), most_listed); ++index) {
    const Process& process = card.processes[index];
    add(fmt::format(
        "{} holds {}", detail::describe(process),
        process.bytes ? detail::in_mebibytes(*process.bytes) : "an amount that the driver does not give"));
  }
  if (card.processes.size() > most_listed) {
    add(fmt::format("{} more processes hold less", card.processes.size() - most_listed));
  }
  if (card.driver_bytes > 0) add("the driver reserves " + detail::in_mebibytes(card.driver_bytes));
  if (card.unexplained_bytes > 0) {
    add(detail::in_mebibytes(card.unexplained_bytes) + " are used by no process that can be seen");
  }
  return text.empty() ? "nothing is known to hold memory" : text;
}

std::string_view to_string(Identity identity) noexcept {
  if (identity == Identity::confirmed) return "confirmed";
  return identity == Identity::likely ? "likely" : "unknown";
}

std::string_view to_string(Source source) noexcept {
  if (source == Source::nvml) return "nvml";
  if (source == Source::cuda) return "cuda";
  return source == Source::system ? "system" : "none";
}

}  // namespace sluice::share
