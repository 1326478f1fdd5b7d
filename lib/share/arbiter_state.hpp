// An arbiter's workings. Each request is served by its caller's own thread, in rounds:
//
//   read the card   and take the lease if what is free covers it and every request ahead of it
//   reclaim         if it is first, and no victim's memory is still due: probe, choose, and ask one
//   wait            for a change, or until the card is to be read again
//
// Only one victim is asked in a round, straight after a probe, so no choice is acted on once it is out of
// date. The lock is dropped for every call to the card or to a consumer.
#pragma once

#include <condition_variable>
#include <list>
#include <set>
#include <thread>

#include "share/choice.hpp"
#include "share/lease_book.hpp"

namespace sluice::share {

class [[gnu::visibility("hidden")]] Arbiter::State {
 public:
  State(std::function<Result<Card>()> read_card, std::vector<Consumer> consumers, ArbiterOptions options);
  State(const State&) = delete;
  State& operator=(const State&) = delete;
  ~State();

  Decision lease(const LeaseRequest& request);
  Result<Lease> renew(const std::string& id, std::chrono::milliseconds term,
                      std::optional<std::size_t> used_bytes);
  Status release(const std::string& id);
  Result<Overview> overview();
  void close();

 private:
  using Clock = detail::Clock;
  using Lock = std::unique_lock<std::mutex>;

  static constexpr std::chrono::seconds probe_patience{2};

  struct Waiter {
    const LeaseRequest& request;
    Clock::time_point deadline;
    std::vector<Victim> victims = {};
    // They ran out of time, and may be asked again if nobody else will do.
    std::set<std::string> slow_victims = {};
    std::size_t free_before_last_victim = 0;
  };

  // The memory that the last victim promised, until it is seen or its time is up.
  struct Settling {
    Clock::time_point until;
    std::size_t awaited_free_bytes = 0;
    const Consumer* victim = nullptr;
  };

  // A consumer that has been told to load again may allocate long after it answers.
  struct Loading {
    Clock::time_point until;
    std::size_t bytes = 0;
    std::size_t free_before = 0;
  };

  struct Setback {
    std::string failure;
    Clock::time_point next_try;
    std::chrono::milliseconds pause = {};
  };

  // Calls `action` with the lock dropped.
  template <class Action>
  static auto unlocked(Lock& lock, Action action) {
    const std::unique_ptr<Lock, void (*)(Lock*)> relock(&lock, [](Lock* same) { same->lock(); });
    lock.unlock();
    return action();
  }

  // In arbiter.cpp.
  Result<Overview> look(Lock& lock);
  std::size_t catch_up(std::size_t free_bytes);
  void add_beliefs(Overview& now);
  Status tell(Lock& lock, const Consumer& consumer, std::size_t moving_bytes, Callback<Status()> call);
  void probe(Lock& lock, std::chrono::milliseconds patience);
  void expire();

  // In arbiter_requests.cpp.
  Decision serve(Lock& lock, Waiter& waiter);
  [[nodiscard]] bool can_grant(const Waiter& waiter, const Overview& now) const;
  Decision grant(Waiter& waiter, Overview now);
  [[nodiscard]] bool may_reclaim(const Waiter& waiter) const;
  bool reclaim(Lock& lock, Waiter& waiter, const Overview& now, bool retries_the_slow);
  void ask(Lock& lock, Waiter& waiter, const detail::Candidate& victim, std::size_t short_bytes,
           std::size_t free_bytes);

  // In arbiter_restores.cpp.
  void keep_house();
  [[nodiscard]] bool is_due(const std::string& consumer) const;
  void restore(Lock& lock, const std::string& name);

  const std::function<Result<Card>()> read_card_;
  const std::chrono::milliseconds settle_;
  const std::chrono::milliseconds poll_;
  detail::Roster roster_;

  std::mutex mutex_;  // Guards all that follows.
  std::condition_variable changed_;
  detail::LeaseBook book_;
  std::list<Waiter*> queue_;         // By priority, and then by arrival.
  const Consumer* asked_ = nullptr;  // Is being told to let go, or to load again. One is, at most.
  std::size_t moving_bytes_ = 0;     // What it may allocate meanwhile.
  std::map<const Consumer*, Loading> loading_;
  Settling settling_;
  std::map<std::string, Setback> setbacks_;
  bool closed_ = false;
  std::thread housekeeper_;
};

}  // namespace sluice::share
