#include "sluice/share/watcher.hpp"

#include <algorithm>
#include <condition_variable>
#include <csignal>
#include <map>
#include <mutex>
#include <set>
#include <thread>
#include <tuple>

#include "share/breaches.hpp"
#include "share/system.hpp"
#include "share/wording.hpp"

namespace sluice::share {
namespace {

void check_limit(const Limit& limit) {
  if (!limit.bytes && !limit.share) throw Error(Code::invalid_argument, "a limit needs bytes or a share");
  const double share = limit.share.value_or(0);
  const bool is_share = share >= 0 && share <= 1;
  if (!is_share) throw Error(Code::invalid_argument, "a limit's share must be from 0 to 1");
}

}  // namespace

class [[gnu::visibility("hidden")]] Watcher::State {
 public:
  State(Census census, std::vector<Limit> limits, std::function<void(const Breach&)> on_breach,
        const WatcherOptions& options)
      : census_(std::move(census)),
        limits_(std::move(limits)),
        on_breach_(std::move(on_breach)),
        options_(options) {
    std::ranges::for_each(limits_, check_limit);
    if (!on_breach_) throw Error(Code::invalid_argument, "a watcher needs a callback");
    if (!options.interval) return;
    if (options.interval->count() <= 0) {
      throw Error(Code::invalid_argument, "a watcher's interval must be above 0");
    }
    thread_ = std::jthread([this](const std::stop_token& stop) { run(stop); });
  }

  std::size_t look() {
    const std::lock_guard lock(mutex_);
    std::map<Key, Episode> current;
    for (const Card& card : census_.cards()) {
      note_blindness(card);
      for (Breach& breach : detail::breaches_on(card, limits_)) {
        const Limit& limit = limits_[breach.limit_index];
        const Key key{breach.limit_index, card.uuid, breach.pod + "/" + breach.container,
                      limit.per == Limit::Per::process ? who(breach.processes.front()) : Who{}};
        const bool is_new = !episodes_.contains(key);
        Episode& episode = current[key] = episodes_[key];
        const bool acted = limit.ends_offender && end_offender(breach, episode);
        if (is_new || acted) on_breach_(breach);
      }
    }
    episodes_ = std::move(current);
    return episodes_.size();
  }

 private:
  using Clock = std::chrono::steady_clock;
  using Who = std::pair<std::uint32_t, std::uint64_t>;
  using Key = std::tuple<std::size_t, std::string, std::string, Who>;
  struct Episode {
    Who target;
    int last_signal = 0;
    Clock::time_point signalled;
  };

  static Who who(const Process& process) noexcept { return {process.pid, process.start_ticks}; }

  void note_blindness(const Card& card) {
    const std::string why = detail::blindness_on(card, limits_);
    if (why.empty()) {
      unseen_cards_.erase(card.uuid);
    } else if (unseen_cards_.insert(card.uuid).second && options_.on_blindness) {
      options_.on_blindness(why);
    }
  }

  void run(const std::stop_token& stop) {
    std::mutex unshared;
    std::unique_lock lock(unshared);
    for (std::condition_variable_any timer; !stop.stop_requested();
         timer.wait_for(lock, stop, *options_.interval, [] { return false; })) {
      look();
    }
  }

  // One that was told to end stays the target while it is listed, so that a container loses no more than it
  // must.
  bool end_offender(Breach& breach, Episode& episode) const {
    const auto told = std::ranges::find(breach.processes, episode.target, who);
    const bool is_fresh = told == breach.processes.end() || episode.last_signal == 0;
    if (!is_fresh && (episode.last_signal == SIGKILL || Clock::now() - episode.signalled < options_.grace)) {
      return false;
    }
    const Process& target = is_fresh ? breach.processes.front() : *told;
    const int signal = is_fresh ? SIGTERM : SIGKILL;
    if (const Status sent = detail::signal_process(target, signal); !sent) {
      breach.message += fmt::format("; process {} was not ended, because {}", target.pid, sent.message());
      return false;
    }
    episode = {who(target), signal, Clock::now()};
    breach.signal = signal;
    breach.message += fmt::format("; process {} was sent {}", target.pid, is_fresh ? "SIGTERM" : "SIGKILL");
    return true;
  }

  const Census census_;
  const std::vector<Limit> limits_;
  const std::function<void(const Breach&)> on_breach_;
  const WatcherOptions options_;
  std::mutex mutex_;
  std::map<Key, Episode> episodes_;
  std::set<std::string> unseen_cards_;
  std::jthread thread_;
};

Watcher::Watcher(Census census, std::vector<Limit> limits, std::function<void(const Breach&)> on_breach,
                 const WatcherOptions& options)
    : state_(std::make_unique<State>(std::move(census), std::move(limits), std::move(on_breach), options)) {}

Watcher::~Watcher() = default;

std::size_t Watcher::look() { return state_->look(); }

}  // namespace sluice::share
