// An arbiter's workings. Each request is served by its caller's own thread, in rounds:
//
//   read the card   and take the lease if what is free covers it and every request ahead of it
//   reclaim         if it is first, and no victim's memory is still due: probe, choose, and ask one
//   wait            for a change, or until the card is to be read again
//
// Only one victim is asked in a round, straight after a probe, so no choice is acted on once it is out of
// date. The lock is dropped for every call to the card or to a consumer. No consumer gets two orders at once.
//
// Two threads do the rest, since a restore can take a minute: the restorer, and the warden of live leases.
#pragma once

#include <condition_variable>
#include <list>
#include <thread>

#include "share/choice.hpp"
#include "share/lease_book.hpp"
#include "share/loads.hpp"

namespace sluice::share {

class [[gnu::visibility("hidden")]] Arbiter::State {
 public:
  State(std::function<Result<Card>()> read_card, std::vector<Consumer> consumers, ArbiterOptions options);
  State(const State&) = delete;
  State& operator=(const State&) = delete;
  ~State();

  Decision lease(const LeaseRequest& request);
  Result<Lease> renew(const std::string& id, std::optional<std::chrono::milliseconds> term,
                      std::optional<std::size_t> used_bytes);
  Status release(const std::string& id);
  Status saved();
  Result<Overview> overview();
  void set_consumers(std::vector<Consumer> consumers);
  void set_settle(std::chrono::milliseconds settle);
  void close();

 private:
  using Clock = detail::Clock;
  using Lock = std::unique_lock<std::mutex>;

  static constexpr std::chrono::seconds probe_patience{2};
  static constexpr std::chrono::minutes restore_patience{1};
  static constexpr std::chrono::milliseconds longest_pause = std::chrono::minutes(5);
  static constexpr int settles_to_load = 6;
  static constexpr int polls_between_chores = 5;

  struct Waiter {
    const LeaseRequest& request;
    Clock::time_point deadline;
    std::vector<Victim> victims = {};
    Clock::time_point patient_until = {};  // With a victim that ran out of time, and may yet be at it.
    std::size_t free_before_last_victim = 0;
    bool is_seated = false;  // It counts toward the most that may wait.
    bool is_crowded_out = false;

    // One that has given up may still be in a call to a consumer, and must hold nobody up meanwhile.
    [[nodiscard]] bool still_wants() const noexcept {
      return !is_crowded_out && !request.withdrawal.stop_requested();
    }
  };

  // A call to let go that has not returned.
  struct Asking {
    Clock::time_point since;
    // One that resizes may free all that it has before it allocates again, so its new size is set aside.
    std::size_t kept_bytes = 0;
  };

  // The memory that the last victim promised, until it is seen or its time is up.
  struct Settling {
    Clock::time_point until;
    std::size_t awaited_free_bytes = 0;
    std::string victim = {};
  };

  // A consumer whose restore was called off may load all the same.
  struct CalledOff {
    Clock::time_point until;
    std::size_t allowed_bytes = 0;
  };

  struct Setback {
    std::string failure;
    Clock::time_point next_try;
    std::chrono::milliseconds pause = {};
    std::optional<std::size_t> held_at_first_try = {};
  };

  // Calls `action` with the lock dropped.
  template <class Action>
  static auto unlocked(Lock& lock, Action&& action) {
    const std::unique_ptr<Lock, void (*)(Lock*)> relock(&lock, [](Lock* same) { same->lock(); });
    lock.unlock();
    return std::forward<Action>(action)();
  }

  // In arbiter.cpp.
  Result<Overview> look(Lock& lock);
  Result<Overview> probe_and_look(Lock& lock, std::chrono::milliseconds patience);
  [[nodiscard]] bool counts_any_held() const;
  void add_beliefs(Overview& now);
  [[nodiscard]] std::size_t set_aside_bytes(const Overview& now) const;
  void expire();
  void report(const Event& event) const;
  void rest(Lock& lock, std::optional<Clock::time_point> until, bool has_chores);

  // In arbiter_requests.cpp.
  Decision serve(Lock& lock, Waiter& waiter);
  Status dismissal(const Waiter& waiter) const;
  static void note_memory_seen(Waiter& waiter, const Overview& now);
  void seat(Waiter& waiter);
  [[nodiscard]] std::vector<const LeaseRequest*> ahead_of(const Waiter& waiter) const;
  [[nodiscard]] std::size_t counted_bytes(const LeaseRequest& request, const Overview& now,
                                          bool with_load) const;
  [[nodiscard]] std::size_t needed_bytes(const LeaseRequest& request, const Overview& now) const;
  [[nodiscard]] bool can_grant(const Waiter& waiter, const Overview& now) const;
  Decision grant(Waiter& waiter, Overview now);

  // In arbiter_victims.cpp.
  [[nodiscard]] bool may_reclaim(const Waiter& waiter) const;
  [[nodiscard]] bool is_in_call(const std::string& name) const;
  [[nodiscard]] bool is_letting_go(const std::string& name) const;
  bool make_room(Lock& lock, Waiter& waiter, const Overview& now);
  bool interrupt_restore(Lock& lock, const LeaseRequest& request, const Overview& now);
  bool reclaim(Lock& lock, Waiter& waiter, const Overview& now, bool retries_the_slow);
  void ask(Lock& lock, Waiter& waiter, const detail::Candidate& victim, std::size_t short_bytes,
           std::size_t free_bytes);
  Result<std::size_t> take_back(Lock& lock, const detail::Candidate& victim, std::size_t wanted_bytes,
                                std::size_t free_bytes, std::chrono::milliseconds patience,
                                const std::string& why);

  // In arbiter_restores.cpp.
  void run_restorer();
  [[nodiscard]] bool is_due(const std::string& name) const;
  void consider_restore(Lock& lock, const std::string& name);
  void restore(Lock& lock, const std::shared_ptr<const Consumer>& consumer, const detail::Growth& growth,
               bool in_full, std::size_t free_bytes);
  void forgive(const std::string& name);

  // In arbiter_warden.cpp.
  void run_warden();
  std::optional<Clock::time_point> forget_the_absent();
  [[nodiscard]] std::optional<std::size_t> allowance(const Lease& lease, const Belief& consumer) const;
  void keep_clear(Lock& lock);

  const std::function<Result<Card>()> read_card_;
  const std::function<void(const Event&)> on_event_;
  const std::chrono::milliseconds poll_;
  const std::size_t most_waiting_;
  detail::Roster roster_;  // Its members change only under the lock.

  std::mutex mutex_;  // Guards all that follows.
  std::condition_variable changed_;
  std::chrono::milliseconds settle_;
  detail::LeaseBook book_;
  std::list<Waiter*> queue_;  // By priority, and then by arrival.
  std::map<std::string, Asking> asking_;
  Settling settling_;
  std::map<std::string, Clock::time_point> timed_out_at_;  // Victims that did not answer.
  std::shared_ptr<const Consumer> restoring_;              // Its call has not returned.
  detail::Loads loads_;
  std::map<std::string, CalledOff> called_off_;
  std::map<std::string, Clock::time_point> spared_until_;  // By the warden, which has just asked them.
  std::map<std::string, Clock::time_point> absent_since_;
  std::map<std::string, Setback> setbacks_;
  bool closed_ = false;
  std::jthread restorer_;
  std::jthread warden_;
};

}  // namespace sluice::share
