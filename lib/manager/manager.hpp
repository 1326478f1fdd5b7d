#pragma once

#include <oneapi/tbb/concurrent_queue.h>

#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "dispatch/token.hpp"
#include "manager/request.hpp"
#include "manager/request_pool.hpp"

namespace sluice::detail {

struct Mail {
  enum class Kind : std::uint8_t {
    // About a Request.
    start,
    resume,
    cancel,
    expire,
    // For devices only.
    review,         // A Datum has changed.
    lend,           // A peer's fetch Operation asks for a copy,
    lent,           // gets its answer,
    loan_returned,  // and gives the loan Operation back.
    staged,         // The stager has finished an Operation.
    pool_swapped,
  };

  Kind kind = Kind::start;
  void* subject = nullptr;
  std::uint64_t serial = 0;  // For cancel and expire, whose request may have ended and been reused.
};

// What the host and the devices have in common: a token, an inbox, and the life of a request.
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

  Manager(Core& core, Place place);
  Manager(const Manager&) = delete;
  Manager& operator=(const Manager&) = delete;
  virtual ~Manager() = default;

  [[nodiscard]] Core& core() const noexcept { return core_; }
  [[nodiscard]] Place place() const noexcept { return place_; }
  [[nodiscard]] Backend* backend() const noexcept { return backend_.get(); }
  // Null unless the context keeps one.
  [[nodiscard]] Journal* journal() const noexcept { return journal_; }
  [[nodiscard]] RequestPool& requests() noexcept { return requests_; }

  // These need an open Scope. All but post() are called with no token held.
  void send(Mail mail);
  // Takes in a new request's flows, and starts it or refuses it.
  void submit(Request& request, Flows flows);
  void post(Mail mail);
  void read_mail() final;
  void end_grant(Request& request);

  // Cancels the requests that nobody is owed, and fails the grants that are held. Safe to repeat.
  void shut_down();

  // The rest need the token.
  SLUICE_RARE void abort(Request& request, Status failure);
  void finish(Request& request);
  // There is something for settle() to do before the token is given up.
  void unsettle() noexcept { unsettled_ = true; }

 protected:
  using Requests = List<Request, Live>;

  // Takes in a task's flows and starts or refuses it, if there is a short way. Otherwise it leaves the task
  // as it was.
  virtual bool start_express(Request& /*request*/, Flows /*flows*/) { return false; }
  // The request has had its turn, and needs room and values.
  virtual void begin(Request& request) = 0;
  // Whatever a request in the `supplying` stage waited for has changed.
  virtual void supply(Request& request) = 0;
  // Gives back what a request that was never granted holds here.
  virtual void unwind(Request& request) = 0;
  // The grant has ended. This closes its accesses.
  virtual void released(Request& request) = 0;
  virtual void handle_device_mail(Mail /*mail*/) {}
  // Catches up with everything that changed while the token was held.
  virtual void settle() { unsettled_ = false; }
  // Arranges for somebody to read the rest of the mail.
  virtual void call_for_relief();
  [[nodiscard]] virtual Error timeout_error(const Request& request);

  bool try_enter();
  void leave();

  // Ending one request can end others, so this goes by a list that is made first.
  template <class Action>
  void for_each_live(Action act) {
    std::vector<std::pair<Request*, std::uint64_t>> snapshot;
    for (Request& request : live_) snapshot.emplace_back(&request, request.live_serial);
    for (const auto& [request, serial] : snapshot) {
      if (request->live_serial == serial) act(*request);
    }
  }

  // True for `go`. Otherwise the request is now waiting for the datum, or has been aborted.
  bool proceed(Request& request, Datum& datum, Verdict verdict);
  void enrol(Request& request);
  static void grant(Request& request);
  void push_out(Request& request);

  Token token_;
  bool unsettled_ = false;
  std::atomic<bool> polled_ = false;  // The holder is a poller. Only a hint, so it orders nothing.
  Requests live_;
  std::unique_ptr<Backend> backend_;

 private:
  bool drain();
  void enter();
  bool enter_soon();
  bool enter_after_pauses();
  void leave_after_mail();
  void handle(Mail mail);
  void submit_in_full(Request& request, Flows flows, bool entered);
  void start(Request& request);
  void journal_task(Request& request);
  void take_turn(Request& request);
  void resume(Request& request);
  void withdraw(Request& request, Mail mail);

  Core& core_;
  const Place place_;
  Journal* const journal_;
  RequestPool requests_{*this};
  tbb::concurrent_queue<Mail, std::allocator<Mail>> inbox_;
};

}  // namespace sluice::detail
