/// @file
/// Limits on the memory that other processes hold.
#pragma once

#include <chrono>
#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "sluice/share/census.hpp"

namespace sluice::share {

/// The most that each process, container or pod may hold on a card. A size that the driver does not give
/// counts as 0.
struct Limit {
  /// What is added up.
  enum class Per : std::uint8_t {
    process,    ///< Each by itself.
    container,  ///< All those in one container. Those in none are left out.
    pod,        ///< All those in one Kubernetes pod, likewise.
  };

  Per per = Per::process;                 ///< What is added up.
  std::optional<std::size_t> bytes = {};  ///< Set this,
  std::optional<double> share = {};       ///< or this share of the card, or both.
  std::string card = {};                  ///< Only on the card with this UUID.
  std::string container = {};  ///< Only in the container that has this name, or whose id starts with it.
  /// Sends the offender SIGTERM, and SIGKILL if it is still over the limit after the grace. In a container
  /// that is its largest process. Only one whose identity is confirmed is ever signalled, and never this
  /// process.
  bool ends_offender = false;
  std::string pod = {};  ///< Only in the pod whose UID starts with this.
  /// Leaves out the processes that another limit picks by `container` or `pod`, so theirs may be higher.
  bool is_fallback = false;
};

/// A process, a container or a pod that is over a limit.
struct Breach {
  std::size_t limit_index = 0;          ///< Which.
  std::string card = {};                ///< Its UUID.
  std::string container = {};           ///< For a limit on containers.
  std::vector<Process> processes = {};  ///< Largest first, and never empty.
  std::size_t held_bytes = 0;           ///< What they hold.
  std::size_t limit_bytes = 0;          ///< What they may.
  int signal = 0;                       ///< What was just sent to the offender, if anything.
  std::string message = {};             ///< A sentence with all of that, and why an offender was spared.
  std::string pod = {};                 ///< For a limit on pods, or on containers that are in one.
};

/// For Watcher's constructor.
struct WatcherOptions {
  /// How often its thread looks. If empty there is no thread, and the caller calls Watcher::look().
  std::optional<std::chrono::milliseconds> interval = std::chrono::seconds(1);
  /// From SIGTERM to SIGKILL.
  std::chrono::milliseconds grace = std::chrono::seconds(10);
  /// Hears why, when a card is in use and it cannot be seen who holds its memory, so that no limit can be
  /// held. It is called as `on_breach` is.
  std::function<void(const std::string&)> on_blindness = {};
};

/// Holds every card to some limits.
class Watcher {
 public:
  /// `on_breach` hears of a breach when it begins, and again with each signal. It is called by one thread at
  /// a time, and must not throw or call the watcher. Throws Error for a limit that makes no sense.
  SLUICE_ABI Watcher(Census census, std::vector<Limit> limits, std::function<void(const Breach&)> on_breach,
                     const WatcherOptions& options = {});
  Watcher(const Watcher&) = delete;
  Watcher& operator=(const Watcher&) = delete;
  /// Waits for its thread.
  SLUICE_ABI ~Watcher();

  /// Takes a census now, and returns how many breaches there are, old and new.
  SLUICE_ABI std::size_t look();

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace sluice::share
