#pragma once

#include <atomic>
#include <cstddef>
#include <utility>
#include <vector>

#include "dispatch/inbox.hpp"
#include "memory/stager.hpp"
#include "transfer/in_flight.hpp"

namespace sluice::detail {

// The operations that are on a device's stager. That copies with no token held, so their ends come back by
// mail.
class Staging {
 public:
  Staging(Stager& stager, InFlight& in_flight, Inbox& inbox, Lifeline& lifeline) noexcept
      : stager_(stager), in_flight_(in_flight), inbox_(inbox), lifeline_(lifeline) {}

  // These two need no token.
  [[nodiscard]] bool empty() const noexcept { return operations_.load() == 0; }
  // Returns whether anything moved. Needs an open Scope.
  SLUICE_RARE bool pump() {
    std::pmr::vector<Stager::Job> ended(&lifeline_);
    const bool moved = stager_.pump(ended);
    for (Stager::Job& job : ended) {
      static_cast<Operation*>(job.tag)->outcome = std::move(job.outcome);
      inbox_.post({Mail::Kind::staged, job.tag});
    }
    return moved;
  }

  void start(Operation& operation, Stager::Job job) {
    in_flight_.record_transfer(operation);
    job.tag = &operation;
    stager_.add(std::move(job));
    ++operations_;
  }
  // For the letter that pump() sent.
  void end(Operation& operation) {
    --operations_;
    in_flight_.end(operation, std::exchange(operation.outcome, {}));
  }

 private:
  Stager& stager_;
  InFlight& in_flight_;
  Inbox& inbox_;
  Lifeline& lifeline_;
  std::atomic<std::size_t> operations_ = 0;
};

}  // namespace sluice::detail
