#pragma once

#include "observe/recorder.hpp"
#include "request/roll.hpp"
#include "request/venue.hpp"

namespace sluice::detail {

// The steps of a request's life that are the same on the host and on a device.
class Site : public Venue {
 public:
  Site(Commons& commons, Place place, Driver driver)
      : Venue(commons, place, driver), recorder_(commons.journal(), place), roll_(commons.lifeline()) {}

  // Opens a new request's flows, and starts it or refuses it. Needs an open Scope, and no token.
  void submit(Request& request);
  // Cancels the requests that nobody is owed, and fails the grants that are held. Safe to repeat.
  void shut_down();

 protected:
  // The rest need the token.

  // A task or an errand has had its turn. `has_sightings` says that its flows' copies were found under this
  // hold of the token.
  virtual void reserve(Request& request, bool has_sightings) = 0;
  // Whatever a request in the `supplying` stage waited for has changed.
  virtual void supply(Request& request) = 0;
  // Starts a command, or moves it on.
  virtual void command(Request& request) = 0;
  // Gives back what a request that was never granted holds here.
  virtual void unwind(Request& request) = 0;
  virtual Status timeout_error(const Request& request);

  // Handles the mail that is about a request.
  void handle(Mail mail) override;
  // True for `go`. Otherwise the request has now subscribed to the datum, or has been aborted.
  bool proceed(Request& request, Datum& datum, Verdict verdict);
  void abort(Request& request, Status failure);
  // Likewise, for a claim.
  bool serve(Request& request, Claim& claim);
  // For a request that cannot go on with its views.
  void retreat(Request& request, Status failure);
  [[nodiscard]] virtual std::size_t largest_task_bytes(std::size_t /*tenant*/) const noexcept {
    return SIZE_MAX;
  }
  // A place in the order of those who wait for room, or 0 if that is not kept.
  virtual std::uint64_t take_arrival() noexcept { return 0; }
  // For a task whose work has ended.
  void finish_task(Request& request) {
    if (!request.has_epilogue || !request.outcome) return roll_.finish(request);
    request.stage.push();
    push_out(request);
  }

  [[nodiscard]] std::size_t awaiting_preludes() const noexcept { return awaiting_preludes_; }

  Recorder recorder_;
  Roll roll_;

 private:
  void start(Request& request, bool has_sightings);
  void start_other(Request& request);
  void take_turn(Request& request);
  // In prelude.cpp. The steps return whether the task may go on.
  void run_prelude(Request& request);
  bool serve_claims(Request& request);
  bool take_partials(Request& request);
  bool pass_turnstile(Request& request);
  bool await_values(Request& request);
  bool await_merge(Request& flush, Datum& datum);
  // False if the letter that ends its wait has already been sent.
  bool stop_waiting(Request& request) noexcept;
  void note_wait_ended(Request& request) noexcept;
  void resume(Request& request);
  void look_again(Request& request);
  void withdraw(Request& request, Mail mail);
  void push_out(Request& request);

  std::size_t awaiting_preludes_ = 0;  // Tasks that wait in theirs.
};

}  // namespace sluice::detail
