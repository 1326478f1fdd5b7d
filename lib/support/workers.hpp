// Work for oneTBB's threads.
#pragma once

#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/task_arena.h>

#include <algorithm>
#include <memory>
#include <optional>

#include "sluice/options.hpp"

// libtbb orders a task behind its enqueuing, but is not instrumented, so ThreadSanitizer has to be told.
#ifdef __SANITIZE_THREAD__
#include <sanitizer/tsan_interface.h>
#define SLUICE_TSAN(event, address) __tsan_##event(address)
#else
#define SLUICE_TSAN(event, address)
#endif

namespace sluice::detail {

inline std::size_t allowed_threads() {
  return tbb::global_control::active_value(tbb::global_control::max_allowed_parallelism);
}

// Runs at most `count` jobs at once. oneTBB keeps a core for the caller, and prints a warning if it is asked
// for more.
inline Executor tbb_workers(std::optional<std::size_t> count) {
  const std::size_t workers = std::clamp<std::size_t>(allowed_threads() - 1, 1, count.value_or(UINT16_MAX));
  const auto arena = std::make_shared<tbb::task_arena>(static_cast<int>(workers), 0);
  return [arena](Callback<void()> job) {
    auto* boxed = new Callback<void()>(std::move(job));
    SLUICE_TSAN(release, boxed);
    arena->enqueue([boxed] {
      SLUICE_TSAN(acquire, boxed);
      (*std::unique_ptr<Callback<void()>>(boxed))();
    });
  };
}

}  // namespace sluice::detail
