/// @file
/// How sluice reports failure. Calls that create something throw Error; all others return it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "sluice/export.h"
#include "sluice/standard.hpp"

namespace sluice {

/// What went wrong. The numbers are stable.
enum class Code : std::uint8_t {
  ok = 0,                     ///< Nothing.
  invalid_argument = 1,       ///< The call makes no sense as it stands.
  conflict = 2,               ///< Another request has the datum, and one of the two writes it.
  too_large = 3,              ///< The task's own data exceed the device's capacity.
  no_value = 4,               ///< The datum was never written, or was discarded.
  poisoned = 5,               ///< The datum's last writer failed.
  data_lost = 6,              ///< The datum's only copy was on a device that was lost.
  device_lost = 7,            ///< The device has failed for good.
  task_failed = 8,            ///< A body or callback threw, or a grant was failed or dropped.
  transfer_failed = 9,        ///< A copy failed every time that it was tried.
  out_of_device_memory = 10,  ///< The driver would not give the memory.
  out_of_host_memory = 11,    ///< A host budget is spent, or the system would not give or pin the memory.
  busy = 12,                  ///< In use; nothing was touched.
  cancelled = 13,             ///< Cancelled through its ticket, or by the context's destructor.
  timed_out = 14,             ///< A blocking call ran out of time.
  would_block = 15,           ///< A blocking call was made from a callback.
  unavailable = 16,           ///< There is no such device, driver or link.
  stalled = 17,               ///< A task waits for memory that only the caller can release.
  skipped = 18,               ///< A prefetch was not worth its room, or a writer got there first.
  back_off = 19,              ///< It and others wait for each other's grants. Release those that it named.
  disk_full = 20,             ///< The disk, a quota or the spill budget has no room for a value.
  io_error = 21,              ///< A file could not be opened, read or written, or ended too soon.
};

/// The enumerator's name.
SLUICE_ABI std::string_view to_string(Code code) noexcept;

/// Hears which of sluice's own invariants was found broken. sluice may hold locks, so it must not be called.
using BugHandler = void (*)(const char* invariant);
/// A broken invariant is a bug in sluice, and ends the process with a trap. This sets the function, for the
/// whole process, that is called just before. It returns the last one, which at first is null. Thread-safe.
SLUICE_ABI BugHandler set_bug_handler(BugHandler handler) noexcept;

/// A grant that the caller holds.
struct Holder {
  std::string task;               ///< The request's name.
  std::vector<std::string> data;  ///< The names of its data.
  std::size_t bytes = 0;          ///< The device memory that they take.
};

/// The figures behind an error about memory.
struct Shortage {
  std::size_t needed_bytes = 0;        ///< What was asked for.
  std::size_t capacity_bytes = 0;      ///< What there is in all.
  std::size_t free_bytes = 0;          ///< What is unoccupied.
  std::size_t largest_hole_bytes = 0;  ///< The longest unoccupied run.
  std::vector<Holder> holders = {};    ///< The grants in the way.
};

/// A failure. `what()` is a whole sentence that includes the names and figures.
class SLUICE_API Error : public std::runtime_error {
 public:
  /// What an error is about. Fields that do not apply are empty.
  struct Subject {
    std::string task = {};   ///< The name that the caller gave to the request.
    std::string datum = {};  ///< The name that the caller gave to the datum.
    Shortage shortage = {};  ///< The figures.
  };

  /// An error about nothing in particular.
  SLUICE_ABI Error(Code code, const std::string& message);
  /// An error about `subject`.
  SLUICE_ABI Error(Code code, const std::string& message, Subject subject);

  /// What went wrong.
  [[nodiscard]] Code code() const noexcept { return code_; }
  /// The request's name.
  [[nodiscard]] const std::string& task() const noexcept { return subject_->task; }
  /// The datum's name.
  [[nodiscard]] const std::string& datum() const noexcept { return subject_->datum; }
  /// The figures, for an error about memory.
  [[nodiscard]] const Shortage& shortage() const noexcept { return subject_->shortage; }

 private:
  Code code_;
  std::shared_ptr<const Subject> subject_;
};

/// Success, or an Error.
class [[nodiscard]] Status {
 public:
  /// Success.
  Status() noexcept = default;
  /// Failure.
  Status(const Error& error) : error_(std::make_shared<const Error>(error)) {}

  /// Whether this is success.
  [[nodiscard]] bool ok() const noexcept { return !error_; }
  /// Whether this is success.
  explicit operator bool() const noexcept { return ok(); }
  /// The error's code, or Code::ok.
  [[nodiscard]] Code code() const noexcept { return ok() ? Code::ok : error_->code(); }
  /// The error's message, or "ok".
  [[nodiscard]] std::string message() const { return ok() ? "ok" : error_->what(); }
  /// The error, which must exist.
  [[nodiscard]] const Error& error() const noexcept { return *error_; }
  /// Throws the error, if there is one.
  void check() const {
    if (error_) throw Error(*error_);
  }

 private:
  std::shared_ptr<const Error> error_;
};

/// A value, or an Error. Reaching for a value that is not there throws the error.
template <class T>
class [[nodiscard]] Result {
 public:
  /// Success.
  Result(T value) : value_(std::move(value)) {}
  /// Failure.
  Result(const Error& error) : status_(error) {}
  /// Failure; `failure` must hold an error.
  Result(Status failure) : status_(std::move(failure)) {}

  /// Whether there is a value.
  [[nodiscard]] bool ok() const noexcept { return status_.ok(); }
  /// Whether there is a value.
  explicit operator bool() const noexcept { return ok(); }
  /// The outcome without the value.
  const Status& status() const noexcept { return status_; }
  /// The error, which must exist.
  [[nodiscard]] const Error& error() const noexcept { return status_.error(); }

  /// The value.
  T& value() & {
    status_.check();
    return value_;
  }
  /// The value.
  [[nodiscard]] const T& value() const& {
    status_.check();
    return value_;
  }
  /// The value.
  T value() && { return std::move(value()); }
  /// The value.
  T& operator*() & { return value(); }
  /// The value.
  T* operator->() { return &value(); }
  /// The value.
  const T* operator->() const { return &value(); }

 private:
  T value_{};
  Status status_;
};

}  // namespace sluice
