#include "dispatch/manager.hpp"

#include "support/spin_lock.hpp"

namespace sluice::detail {

Manager::Visit::Visit(Manager& manager) : manager_(manager) {
  manager_.insist();
  manager_.catch_up();  // The mail may have left work half done.
  manager_.agenda_.note(Agenda::Item::look_around);
}

void Manager::send(Mail mail) {
  if (!enter_soon()) return inbox_.post(mail);
  handle(mail);
  leave();
}

void Manager::read_mail() {
  if (token_.has_mail() && try_enter()) leave();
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

SLUICE_RARE void Manager::insist() {
  for (Backoff backoff; token_.looks_held() || !try_enter();) backoff.pause();
}

bool Manager::enter_to_poll() {
  if (token_.looks_held() || !try_enter()) return false;
  polled_.store(true, std::memory_order_relaxed);
  return true;
}

void Manager::leave_after_poll() {
  polled_.store(false, std::memory_order_relaxed);
  leave();
}

SLUICE_RARE bool Manager::drain() {
  constexpr int letters_per_visit = 256;
  Mail mail;
  for (int letters = 0; letters < letters_per_visit; ++letters) {
    if (!inbox_.try_take(mail)) return true;
    handle(mail);
  }
  return false;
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

}  // namespace sluice::detail
