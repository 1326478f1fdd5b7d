/// @file
/// Something that holds a card's memory, and can be made to let go of it.
#pragma once

#include <chrono>
#include <cstddef>
#include <functional>
#include <optional>
#include <string>

#include "sluice/context.hpp"

namespace sluice::share {

/// What a consumer says of itself.
struct Holding {
  std::size_t bytes = 0;  ///< What it could give back now.
  bool busy = false;      ///< It cannot yield without losing work.
  /// It can give back a part, and take a part again, and has done so when it answers.
  bool divisible = false;
  /// How long it has gone unused. Without this, it was last used when its holding last grew or its last lease
  /// ended.
  std::optional<std::chrono::milliseconds> idle_for = {};
};

/// Each function should return within the time that it is given. They are called with no lock held, and
/// `probe` may run beside any of them. One that throws has failed.
struct Consumer {
  std::string name = {};  ///< Unique. While a lease has this holder, the consumer is busy.
  int priority = 0;       ///< Only a lease of a higher one takes its memory.
  bool exempt = false;    ///< Nothing takes its memory, not even an exclusive lease.
  /// Asks what it really holds.
  std::function<Result<Holding>(std::chrono::milliseconds patience)> probe = {};
  /// Asks for `bytes`. One that is not divisible gives everything. Success is a promise: the memory may come
  /// later. After Code::timed_out it may be asked again.
  std::function<Status(std::size_t bytes, std::chrono::milliseconds patience)> let_go = {};
  /// Lets it load again. `most_bytes` is `SIZE_MAX`, unless it is divisible and there is room for only that
  /// much in all. Leave this empty for a consumer that reloads when it is next used.
  std::function<Status(std::size_t most_bytes, std::chrono::milliseconds patience)> restore = {};
  /// Makes a `restore` that is running return soon, with Code::cancelled, because a more urgent request wants
  /// the room. It must not block, and may be called when none is running. Without it, that request cannot
  /// have this consumer's room until `restore` returns.
  std::function<void()> interrupt = {};
  /// `restore` has loaded all that it will when it returns, so no room is kept after that.
  bool loads_before_answering = false;
};

/// A context's device as a consumer, through Context::limit_pool(). It yields between tasks: it writes back,
/// shrinks, and grows again with its data intact. Tasks that do not fit meanwhile wait. The context must
/// outlive the consumer.
SLUICE_ABI Consumer consumer_of(Context& context, Place device, std::string name, int priority = 0);

}  // namespace sluice::share
