#pragma once

#include <atomic>

#include "dispatch/scope.hpp"
#include "sluice/context.hpp"

namespace sluice::detail {

// A request's callbacks, and who may still touch the request. The *parties* to it are its place, its grant,
// and a callback that has not returned. The last to let go returns it to its pool.
class Handoff {
 public:
  // How a call that wants to end the grant finds it.
  enum class Finding : std::uint8_t {
    ended,      // The context's destructor came first.
    open,       // The caller ends it, and then lets go.
    sheltered,  // The caller ends it inside the callback that was given it, and has let go already.
  };

  explicit Handoff(Request& request) noexcept : request_(request) {}

  // Before any other thread has the request. With no executor, callbacks run when the Scope closes.
  // The callback of a call that `blocks` is sluice's own, and never goes to the executor.
  void reset(const Executor* executor, bool blocks) noexcept {
    executor_ = blocks ? nullptr : executor;
    callers_executor_ = executor;
    delivered_.store(false, std::memory_order_relaxed);
    ended_.store(false, std::memory_order_relaxed);
    parties_.store(1, std::memory_order_relaxed);
  }

  // These two are for the place, and need an open Scope. With the second, the place lets go.
  void send_grant() noexcept {
    parties_.store(3, std::memory_order_relaxed);  // The place was the only party until now.
    Scope::defer(grant_delivery_);
  }
  void send_outcome() noexcept;

  Finding begin_ending_grant() noexcept;
  // The `done` that a grant is released with is always the caller's.
  void set_done_of_grant(Done& given) noexcept {
    done = std::move(given);
    done_is_callers_ = true;
  }
  // For the context's destructor. False if the grant has ended, or its callback is still running.
  bool seize_grant() noexcept {
    // Acquire pairs with the store in deliver_grant().
    return delivered_.load(std::memory_order_acquire) && !ended_.exchange(true);
  }
  // Its grant outlives the context, and does nothing from here on.
  void orphan() noexcept { orphaned_ = true; }
  [[nodiscard]] bool is_orphaned() const noexcept { return orphaned_.load(); }
  void let_go() noexcept;

  OnGrant on_grant;
  Body body;
  Done done;
  Callback<void()> after_grant;  // A chore, which never throws.

 private:
  using Call = void (Handoff::*)() noexcept;

  // A callback that is due.
  template <Call Deliver>
  struct Delivery final : Job {
    explicit Delivery(Handoff& of) noexcept : handoff(of) {}
    SLUICE_HOT_ENTRY void run() noexcept override {
      if (const Executor* executor = handoff.executor_of(Deliver)) {
        return handoff.hand_to_executor(*executor, Deliver);
      }
      (handoff.*Deliver)();
      handoff.let_go();
    }
    [[nodiscard]] const void* context() const noexcept override { return handoff.context(); }
    Handoff& handoff;
  };

  [[nodiscard]] const void* context() const noexcept;
  // Whether this thread is in the callback that was given the grant.
  [[nodiscard]] bool is_inside_delivery() const noexcept {
    return Scope::is_running(grant_delivery_) && !executor_ && !delivered_.load(std::memory_order_relaxed);
  }
  [[nodiscard]] const Executor* executor_of(Call call) noexcept {
    const bool is_done_of_grant = call == &Handoff::deliver_outcome && std::exchange(done_is_callers_, false);
    return is_done_of_grant ? callers_executor_ : executor_;
  }
  void hand_to_executor(const Executor& executor, Call call) noexcept;
  void deliver_grant() noexcept;
  void deliver_outcome() noexcept;
  void run_body();
  void launch(Callback<void()>& next);
  void fail_body(Grant& grant);
  // What the caller's code throws is kept for wait_idle().
  template <class Action>
  void guarded(Action action) const noexcept {
    try {
      action();
    } catch (...) {
      note_thrown();
    }
  }
  void note_thrown() const;

  Request& request_;
  const Executor* executor_ = nullptr;
  const Executor* callers_executor_ = nullptr;
  bool done_is_callers_ = false;
  std::atomic<bool> delivered_ = false;
  std::atomic<bool> ended_ = false;
  std::atomic<bool> orphaned_ = false;
  std::atomic<unsigned> parties_ = 0;
  Delivery<&Handoff::deliver_grant> grant_delivery_{*this};
  Delivery<&Handoff::deliver_outcome> outcome_delivery_{*this};
};

}  // namespace sluice::detail
