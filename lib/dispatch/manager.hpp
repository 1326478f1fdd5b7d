#pragma once

#include <atomic>

#include "dispatch/agenda.hpp"
#include "dispatch/inbox.hpp"

namespace sluice::detail {

// A token, an inbox and an agenda. There is no manager thread: whichever thread has the token does the work,
// and before it leaves it reads the mail and settles the agenda.
class Manager : public Addressee {
 public:
  // Holds the token, waiting for it if need be. Tokens are held briefly, so this is safe in a callback.
  class Visit {
   public:
    explicit Visit(Manager& manager);
    Visit(const Visit&) = delete;
    Visit& operator=(const Visit&) = delete;
    ~Visit() { manager_.leave(); }

   private:
    Scope scope_;
    Manager& manager_;
  };

  explicit Manager(Lifeline& lifeline) : inbox_(token_, *this, lifeline) {}
  Manager(const Manager&) = delete;
  Manager& operator=(const Manager&) = delete;
  virtual ~Manager() = default;

  [[nodiscard]] Inbox& inbox() noexcept { return inbox_; }
  [[nodiscard]] bool has_mail() const noexcept { return token_.has_mail(); }

  // These need an open Scope, and no token.
  void send(Mail mail);
  void read_mail() final;

 protected:
  virtual void handle(Mail mail) = 0;
  // Empties the agenda.
  virtual void settle() = 0;
  // Arranges for somebody to read the rest of the mail.
  virtual void call_for_relief() = 0;

  // Gives up after a short while, and the caller can then post.
  bool enter_soon() { return token_.try_take_without_mail() || enter_after_pauses(); }
  void enter() {
    if (!enter_soon()) insist();
  }
  // Does not wait at all. Those who find the token taken are told that it will soon be free.
  bool enter_to_poll();
  void catch_up() {
    if (agenda_.is_pressing()) settle();
  }
  void leave() {
    catch_up();
    if (!token_.try_leave()) [[unlikely]] {
      leave_after_mail();
    }
  }
  void leave_after_poll();

  Agenda agenda_;

 private:
  bool try_enter();
  bool enter_after_pauses();
  void insist();
  bool drain();
  void leave_after_mail();

  Token token_;
  std::atomic<bool> polled_ = false;  // The holder is a poller. Only a hint, so it orders nothing.
  Inbox inbox_;
};

}  // namespace sluice::detail
