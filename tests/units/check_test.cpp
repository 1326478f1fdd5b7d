#include "support/check.hpp"

#include <gtest/gtest.h>

#include <csignal>
#include <cstdio>

#include "sluice/error.hpp"

namespace sluice::detail {
namespace {

bool is_a_trap(int status) {
  return testing::KilledBySignal(SIGILL)(status) || testing::KilledBySignal(SIGTRAP)(status);
}

void print_both(const char* invariant) {
  static_cast<void>(std::fprintf(stderr, "heard '%s', kept '%s'", invariant, broken_invariant.data()));
}

TEST(Ensure, TrapsWithoutAWord) { EXPECT_EXIT(ensure(false, "up is up"), is_a_trap, "^$"); }

TEST(Ensure, KeepsItsTextAndTellsTheHandlerBeforeItTraps) {
  EXPECT_EQ(set_bug_handler(print_both), nullptr);
  ensure(true, "this holds");
  EXPECT_EXIT(ensure(false, "up is up"), is_a_trap,
              "heard 'up is up', kept 'sluice: a broken invariant: up is up'");
  EXPECT_EQ(set_bug_handler(nullptr), print_both);
}

}  // namespace
}  // namespace sluice::detail
