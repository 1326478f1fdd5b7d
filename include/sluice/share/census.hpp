/// @file
/// Who holds each card's memory.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "sluice/error.hpp"

namespace sluice::share {

namespace detail {
struct Probes;
class Surveyor;
}  // namespace detail

/// How sure it is that the driver's process id means the local process with that id. In a container it may be
/// the host's.
enum class Identity : std::uint8_t {
  unknown,    ///< There is no such local process, or it does not use a GPU. Nothing is said about the owner.
  likely,     ///< It uses a GPU, or the ids are the host's own, but not both could be shown.
  confirmed,  ///< The ids are the host's own, and it has a GPU open.
};

/// A process that has memory on a card.
struct Process {
  std::uint32_t pid = 0;                     ///< As the driver gives it.
  std::optional<std::size_t> bytes = {};     ///< Empty if the driver does not say.
  std::optional<unsigned> utilisation = {};  ///< A percentage of the card's processors.
  Identity identity = Identity::unknown;     ///< If unknown, the fields below are empty.
  std::string user = {};                     ///< A name, or else a number.
  std::string command = {};                  ///< With its arguments. It is untrusted text.
  std::string container = {};     ///< Its id, or its name under LXC or nspawn. Empty if it is in none.
  std::uint64_t start_ticks = 0;  ///< When it started, which tells it from a later process with its id.
  std::string pod = {};           ///< Kubernetes's UID for its pod, or empty if it is in none.
};

/// Where a card's figures come from.
enum class Source : std::uint8_t {
  none,    ///< Nothing could be read, and they are 0.
  nvml,    ///< The driver's management library.
  cuda,    ///< The CUDA Runtime, which lists no processes.
  system,  ///< The kernel, because the GPU is integrated and its memory is the host's.
};

/// The enumerator's name.
SLUICE_ABI std::string_view to_string(Identity identity) noexcept;
/// The enumerator's name.
SLUICE_ABI std::string_view to_string(Source source) noexcept;

/// A card, or a MIG slice of one, at one instant.
struct Card {
  std::string uuid = {};              ///< "GPU-..." or "MIG-...".
  std::string name = {};              ///< Its model.
  std::optional<int> ordinal = {};    ///< For cuda_device(), if CUDA shows it to this process.
  bool hidden = false;                ///< CUDA works, and does not show it, as with CUDA_VISIBLE_DEVICES.
  std::string pci_bus_id = {};        ///< Such as "0000:3b:00.0".
  std::optional<int> numa_node = {};  ///< The nearest.
  std::vector<int> peers = {};        ///< The ordinals that the driver says it can read directly.
  Source source = Source::none;       ///< Of the figures below.
  std::size_t total_bytes = 0;        ///< All its memory.
  std::size_t free_bytes = 0;         ///< An estimate, which others may take at any moment.
  std::size_t used_bytes = 0;         ///< The rest.
  std::size_t driver_bytes = 0;       ///< The part of that which the driver reserves, where it says.
  std::size_t unexplained_bytes = 0;  ///< The part that neither the driver nor a listed process accounts for.
  std::optional<unsigned> utilisation = {};  ///< A percentage.
  std::vector<Process> processes = {};  ///< Largest first. An empty list does not mean that the card is idle.
  std::vector<std::string> notes = {};  ///< What could not be read, and why.
};

/// Reads the cards through NVML, which is loaded at run time. Where that cannot answer it asks CUDA, which
/// creates a context on the card and so takes some of its memory. Copies share one session. Thread-safe.
class Census {
 public:
  /// Never fails for want of a driver: there are then no cards.
  SLUICE_ABI Census();
  /// @cond
  SLUICE_ABI explicit Census(const detail::Probes& probes);
  /// @endcond

  /// Every card: those that CUDA shows, by ordinal, and then the rest. A card in MIG mode gives way to its
  /// slices.
  [[nodiscard]] SLUICE_ABI std::vector<Card> cards() const;
  /// One card, by its CUDA ordinal, or by its UUID or a prefix that only it has.
  [[nodiscard]] SLUICE_ABI Result<Card> card(std::string_view id) const;
  /// Success, or why NVML is not in use.
  SLUICE_ABI Status nvml() const;

 private:
  std::shared_ptr<const detail::Surveyor> surveyor_;
};

/// The holders of a card's memory, as a phrase for a message.
SLUICE_ABI std::string describe_holders(const Card& card);

}  // namespace sluice::share
