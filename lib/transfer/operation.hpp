// Something that a device has in flight: a task's work, or a transfer. InFlight moves it between its states.
//
//   open    it has no event: it is a batch that is being gathered, is on the stager, or waits for a peer
//   queued  the device has it, and its event is in a lane
//   ended   it has its outcome, and the device is to conclude it, or has done so
#pragma once

#include <cstdint>
#include <vector>

#include "cache/copy.hpp"
#include "observe/journal.hpp"
#include "sluice/backend.hpp"

namespace sluice::detail {

struct InLane;
struct OnOperation;
struct Operation;
struct Port;

// Somebody who cannot go on before an operation has ended, or has been queued where a stream can wait for it.
struct Dependent : LooseHook<OnOperation> {};
using Dependents = LooseList<Dependent, OnOperation>;

struct OperationUse : Use {
  OperationUse(Copy& of, Version carried, bool writing, Operation& by) noexcept
      : Use(of, carried, writing), operation(&by) {}

  Operation* operation;
};

inline Operation& operation_of(const Use& use) noexcept {
  return *static_cast<const OperationUse&>(use).operation;
}

// The operation that is filling or writing a copy.
inline Operation* writer_of(const Copy& copy) noexcept {
  return !copy.uses.empty() && copy.uses.front().writes ? &operation_of(copy.uses.front()) : nullptr;
}

// What a peer fetch has borrowed. It goes back and forth by mail, and only whoever has the mail touches
// it.
struct Loan {
  Port* borrower = nullptr;
  Port* lender = nullptr;
  Operation* on_lender = nullptr;  // Null if the source had gone.
  const void* address = nullptr;
};

struct Operation : ListHook<InLane> {
  enum class Kind : std::uint8_t { task, upload, peer_fetch, loan, write_back };
  static constexpr std::size_t no_stream = SIZE_MAX;

  explicit Operation(Lifeline& lifeline) noexcept : uses(&lifeline) {}

  // Operations are reused.
  void open(Kind of, std::uint64_t next_number) noexcept {
    state_ = State::open;
    kind = of;
    chainable = is_urgent = false;
    skipped_polls = 0;
    references = 1;
    own_stream = no_stream;
    number = next_number;
    behind_upload = 0;
    span = no_span;
  }
  void queue(Event its_end) noexcept {
    state_ = State::queued;
    event = its_end;
  }
  void end() noexcept { state_ = State::ended; }
  [[nodiscard]] bool has_ended() const noexcept { return state_ == State::ended; }

  void add_use(Copy& copy, Version version, bool writes) {
    if (writes) copy.uses.clear();  // It is ordered behind them all.
    copy.uses.push_back(uses.emplace_back(copy, version, writes, *this));
  }

  Kind kind = Kind::task;
  std::uint8_t skipped_polls = 0;
  bool chainable = false;        // A stream may wait for its event, and need not learn how it ends.
  bool is_urgent = false;        // An upload that has passed others.
  int priority = 0;              // Of a transfer: the highest among the requests that started it.
  std::uint32_t references = 0;  // One until it is concluded, and one for each grant that may wait for it.
  std::uint32_t bodies = 0;      // Those of the grants that are for a body, and so end unasked.
  Event event = Event::none;
  std::size_t own_stream = no_stream;  // Set on sluice's own streams, where later work ends later.
  std::uint64_t number = 0;
  std::uint64_t behind_upload = 0;  // The number of the last upload that a task's stream waited for.
  SpanId span = no_span;
  Status outcome;
  std::pmr::vector<OperationUse> uses;
  Dependents dependents;
  Dependent* task = nullptr;  // The request whose work it is.
  Loan loan;

 private:
  enum class State : std::uint8_t { open, queued, ended };

  State state_ = State::ended;
};

}  // namespace sluice::detail
