// How work reaches a manager: directly, by a caller that gets the token, or else through the inbox.

#include "manager/core.hpp"
#include "manager/manager.hpp"

namespace sluice::detail {
namespace {

constexpr int letters_per_visit = 256;

}  // namespace

Manager::Visit::Visit(Manager& manager) : manager_(manager) {
  manager_.enter();
  if (manager_.unsettled_) manager_.settle();  // The mail that was just read may have left work half done.
  manager_.unsettle();
}

SLUICE_RARE void Manager::enter() {
  for (Backoff backoff; token_.looks_held() || !try_enter();) backoff.pause();
}

// Succeeds only with the inbox drained, so that a caller's work is never handled before its own earlier mail.
bool Manager::try_enter() {
  if (!token_.try_take()) return false;
  if (!token_.take_mail() || drain()) return true;
  settle();
  token_.leave_with_mail();
  call_for_relief();
  return false;
}

// Posting moves the request and its data to the holder's cache, which costs more than the work itself.
// Staying away for a while lets the holder run a batch at full speed.
inline bool Manager::enter_soon() { return token_.try_take_without_mail() || enter_after_pauses(); }

SLUICE_RARE bool Manager::enter_after_pauses() {
  constexpr unsigned last_pause = 512;
  if (try_enter()) return true;
  // A poller has no batch to run, and is soon gone.
  const unsigned first_pause = polled_.load(std::memory_order_relaxed) ? 8 : 256;
  for (unsigned pause = first_pause; pause <= last_pause; pause *= 2) {
    relax_cpu(pause);
    if (!token_.looks_held() && try_enter()) return true;
  }
  return false;
}

void Manager::leave() {
  if (unsettled_) settle();
  if (!token_.try_leave()) [[unlikely]] {
    leave_after_mail();
  }
}

SLUICE_RARE void Manager::leave_after_mail() {
  constexpr int most_rounds = 16;
  for (int round = 0; round == 0 || !token_.try_leave(); ++round) {
    token_.take_mail();
    const bool drained = drain();
    settle();
    if (drained && round < most_rounds) continue;
    token_.leave_with_mail();
    return call_for_relief();
  }
}

bool Manager::drain() {
  Mail mail;
  for (int letters = 0; letters < letters_per_visit; ++letters) {
    if (!inbox_.try_pop(mail)) return true;
    handle(mail);
  }
  return false;
}

// With no thread to turn to, this one comes back after running the callbacks that it has collected.
void Manager::call_for_relief() {
  core_.defer_chore([this] { read_mail(); });
}

void Manager::send(Mail mail) {
  if (!enter_soon()) return post(mail);
  handle(mail);
  leave();
}

// With the token in hand, opening the accesses also finds their copies.
void Manager::submit(Request& request, Flows flows) {
  const bool entered = enter_soon();
  request.looked_up = entered && request.is_task();
  if (!request.looked_up || !start_express(request, flows)) submit_in_full(request, flows, entered);
  if (entered) leave();
}

SLUICE_RARE void Manager::submit_in_full(Request& request, Flows flows, bool entered) {
  if (!request.take_flows(flows)) return Scope::defer(request.outcome_delivery);
  if (entered) {
    start(request);
  } else {
    post({Mail::Kind::start, &request});
  }
}

SLUICE_RARE void Manager::post(Mail mail) {
  inbox_.push(mail);
  if (!token_.flag_mail()) Scope::visit_later(*this);
}

void Manager::read_mail() {
  if (token_.has_mail() && try_enter()) leave();
}

// A release is never posted. Its accesses must close before the call returns, and whatever the manager
// handles from then on must know of its work. Recording with the token held also keeps a stream's operations
// in the order of their events.
void Manager::end_grant(Request& request) {
  if (!enter_soon()) enter();
  if (request.ending == Request::Ending::on_stream && backend_) {
    request.note_end(backend_->record(request.released_stream));
  }

  released(request);
  leave();
}

void Manager::handle(Mail mail) {
  unsettle();
  if (mail.kind >= Mail::Kind::review) return handle_device_mail(mail);
  Request& request = *static_cast<Request*>(mail.subject);
  switch (mail.kind) {
    case Mail::Kind::start:
      return start(request);
    case Mail::Kind::resume:
      return resume(request);
    default:
      return withdraw(request, mail);
  }
}

}  // namespace sluice::detail
