#include "backend/driver.hpp"

#include <new>

#include "backend/patience.hpp"
#include "support/exception_text.hpp"
#include "support/failure.hpp"
#include "support/paths.hpp"

namespace sluice::detail {
namespace {

constexpr int most_attempts = 3;

}  // namespace

template <class Record>
Result<Event> Driver::insist_on(Record record) noexcept {
  for (int attempts = 1;; ++attempts) {
    try {
      return record();
    } catch (...) {
      if (attempts == most_attempts) return thrown(Code::device_lost);
    }
  }
}

SLUICE_RARE Result<Event> Driver::record_all() const noexcept {
  return insist_on([&] { return backend_->record_all(); });
}

SLUICE_RARE Status Driver::finish(Stream stream) const noexcept {
  const Result<Event> end = insist_on([&] { return backend_->record(stream); });
  if (end.status().code() == Code::device_lost) return end.status();
  if (!end || end.value() == Event::none) return {};
  Status waited = wait_on_host(end.value());
  recycle(end.value());
  return waited;
}

// Host memory may come back, and until then the event has not been seen to pass.
SLUICE_RARE Result<bool> Driver::query_again(Event event) const noexcept {
  for (int attempts = 2;; ++attempts) {
    try {
      return backend_->query(event);
    } catch (const std::bad_alloc&) {
      return false;
    } catch (...) {
      if (attempts == most_attempts) return thrown(Code::device_lost);
    }
  }
}

SLUICE_RARE Status Driver::wait_on_host(Event event) const noexcept {
  for (Patience patience;; idle(patience.next())) {
    const Result<bool> passed = query(event);
    if (passed.status().code() == Code::device_lost) return passed.status();
    if (!passed.ok() || passed.value()) return {};
  }
}

SLUICE_RARE void Driver::run_ungrouped(Callback<void()> calls) noexcept { calls(); }

SLUICE_RARE Status Driver::thrown(Code code) noexcept {
  return failure(code, [&] { return Error(code, "the back end threw: " + exception_text()); });
}

}  // namespace sluice::detail
