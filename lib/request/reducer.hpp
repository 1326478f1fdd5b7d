#pragma once

#include "request/request.hpp"

namespace sluice::detail {

// Keeps the partial sums, and has them started and merged. That takes requests of its own, so the context
// implements it. These functions need an open Scope and the token of any request's place, and leave those
// requests as chores.
class Reducer {
 public:
  // What a task adds into at its place, in place of `sum`. It is pending until it has been started.
  virtual Result<Datum*> partial_for(Datum& sum, const Request& task) noexcept = 0;
  // Sees to it that that partial gets started. If that is refused, its subscribers hear why.
  virtual void start(Datum& sum, const Request& task) noexcept = 0;
  // Sees to it that a pending sum gets its value. No task may be adding into it.
  virtual void merge(Datum& datum, const Request& waiter) noexcept = 0;
  // Gives a piece the reduction of the name that it serves, unless it has partials.
  virtual Status lend(const Datum& name, Datum& piece) noexcept = 0;
  // Drops the reduction and the partials of a datum that has been retired, or is about to be destroyed.
  virtual void forget(const Datum& datum) noexcept = 0;

 protected:
  Reducer() = default;
  ~Reducer() = default;
};

}  // namespace sluice::detail
