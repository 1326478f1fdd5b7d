// The parts of sluice-qualify, and the choice of a size for a card.
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <csignal>

#include "dense/fit.hpp"
#include "qualify/isolate.hpp"

namespace sluice::qualify {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

constexpr std::chrono::seconds long_enough{100};

TEST(Isolate, KeepsTheRowsOfWorkThatThrows) {
  const Findings findings = isolate(
      [](Findings& own) {
        own.rows.push_back({{"n", 1}});
        throw std::runtime_error("it broke");
      },
      long_enough);
  EXPECT_EQ(findings.rows.dump(), R"([{"n":1}])");
  EXPECT_THAT(findings.problems, ElementsAre("it broke"));
}

TEST(Isolate, ReportsACrashAHangAndAFailureAtExit) {
  EXPECT_THAT(isolate([](Findings&) {}, long_enough).problems, IsEmpty());
  EXPECT_THAT(isolate([](Findings&) { std::raise(SIGKILL); }, long_enough).problems,
              ElementsAre(HasSubstr("signal 9")));
  EXPECT_THAT(isolate([](Findings&) { pause(); }, std::chrono::seconds(1)).problems,
              ElementsAre(HasSubstr("had not ended after 1 s")));
  EXPECT_THAT(isolate([](Findings&) { std::atexit([] { _exit(70); }); }, long_enough).problems,
              ElementsAre(HasSubstr("status 70")));
}

TEST(QualifyReport, ADriversWordsStayText) {
  const Report report{.machine = {{"card", "a|b"}},
                      .sections = {{"one", "One", {Json::array({{{"x_y", "<i>\n"}}}), {"*bad* \xff"}}}}};
  EXPECT_EQ(to_markdown(report),
            "# sluice-qualify\n\n- card: a\\|b\n\n## One\n\n| x y |\n|---|\n| \\<i\\>\\\\x0a |\n\n"
            "**FAILED:** \\*bad\\* \\\\xff\n\nResult: FAILED\n");
  const Json parsed = Json::parse(to_json(report));
  EXPECT_EQ(parsed["passed"], false);
  EXPECT_EQ(parsed["sections"]["one"]["rows"][0]["x_y"], "<i>\n");
}

std::pair<int, int> fitted(const dense::Algorithm& algorithm, double flops_per_second, int tile,
                           const dense::Limits& limits) {
  const dense::Shape shape = fit(algorithm, {{flops_per_second, 50e9}, tile, 0}, limits);
  return {shape.n, shape.tile};
}

TEST(Fit, TheSizeFollowsTheCardsSpeedAndTheMemory) {
  EXPECT_EQ(fitted(dense::cholesky, 55e12, 2048, {5, 64 * GiB}), std::pair(49152, 2048));
  EXPECT_EQ(fitted(dense::gemm, 0.4e12, 512, {5, 64 * GiB}), std::pair(9728, 512));
  EXPECT_EQ(fitted(dense::gemm, 55e12, 2048, {5, 1536 * MiB}), std::pair(8192, 1024));
}

TEST(Fit, WhatTheUserChoseStands) {
  EXPECT_EQ(fitted(dense::cholesky, 55e12, 2048, {.seconds = 5, .data_bytes = GiB, .n = 5000}),
            std::pair(5000, 512));
  EXPECT_EQ(fitted(dense::cholesky, 55e12, 256, {.seconds = 5, .data_bytes = GiB, .n = 65536}),
            std::pair(65536, 2048));
  EXPECT_EQ(fitted(dense::cholesky, 55e12, 2048, {.seconds = 5, .data_bytes = 64 * GiB, .tile = 100}),
            std::pair(4800, 100));
}

}  // namespace
}  // namespace sluice::qualify
