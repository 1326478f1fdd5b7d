#include "support/check.hpp"

#include <array>
#include <atomic>
#include <cstdio>

#include "sluice/error.hpp"

// A copy, because a core dump leaves out the read-only pages that the original lies in.
[[gnu::used]] std::array<char, 256> sluice_broken_invariant;

namespace sluice {
namespace {

std::atomic<BugHandler> bug_handler = nullptr;

}  // namespace

BugHandler set_bug_handler(BugHandler handler) noexcept { return bug_handler.exchange(handler); }

void detail::stop_for_broken(const char* invariant) noexcept {
  static_cast<void>(std::snprintf(sluice_broken_invariant.data(), sluice_broken_invariant.size(),
                                  "sluice: a broken invariant: %s", invariant));
  if (const BugHandler handler = bug_handler.load()) handler(invariant);
  __builtin_trap();
}

}  // namespace sluice
