#include "support/check.hpp"

#include <array>
#include <atomic>
#include <cstdio>

#include "sluice/error.hpp"

namespace sluice {
namespace {

std::atomic<BugHandler> bug_handler = nullptr;

}  // namespace

BugHandler set_bug_handler(BugHandler handler) noexcept { return bug_handler.exchange(handler); }

[[gnu::used]] std::array<char, 256> detail::broken_invariant;

void detail::stop_for_broken(const char* invariant) noexcept {
  static_cast<void>(std::snprintf(broken_invariant.data(), broken_invariant.size(),
                                  "sluice: a broken invariant: %s", invariant));
  if (const BugHandler handler = bug_handler.load()) handler(invariant);
  __builtin_trap();
}

}  // namespace sluice
