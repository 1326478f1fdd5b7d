#pragma once

#include <oneapi/tbb/concurrent_queue.h>

#include <cstdint>

#include "dispatch/scope.hpp"
#include "dispatch/token.hpp"

namespace sluice::detail {

struct Mail {
  enum class Kind : std::uint8_t {
    // About a request.
    start,
    resume,  // The datum that it subscribed to has changed.
    cancel,
    expire,
    // For any place.
    review,  // A datum has changed.
    pool_swapped,
    ties_changed,
    // For the host only.
    mirror_wanted,
    disk_copied,
    // For devices only.
    mirror_refused,
    lend,           // A peer's fetch asks for a copy,
    lent,           // gets its answer,
    loan_returned,  // and gives the loan back.
    staged,         // The stager has finished an operation.
  };

  Kind kind = Kind::start;
  void* subject = nullptr;
  std::uint64_t serial = 0;  // For cancel and expire, whose request may have ended and been reused.
};

// How a place is reached by a thread that may hold another place's token.
class Inbox {
 public:
  Inbox(Token& token, Addressee& reader, Lifeline& lifeline)
      : token_(token), reader_(reader), lifeline_(lifeline), letters_(&lifeline) {}

  // Needs an open Scope. The token's holder reads it, or else this thread does when its scope closes.
  SLUICE_RARE void post(Mail mail) {
    letters_.push(mail);
    if (!token_.flag_mail()) Scope::visit_later(reader_, lifeline_);
  }
  // For the token's holder.
  [[nodiscard]] bool empty() const { return letters_.empty(); }
  bool try_take(Mail& mail) { return letters_.try_pop(mail); }

 private:
  Token& token_;
  Addressee& reader_;
  Lifeline& lifeline_;
  tbb::concurrent_queue<Mail, LifelineAllocator<Mail>> letters_;
};

}  // namespace sluice::detail
