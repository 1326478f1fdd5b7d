// The counters as text, the timeline and the recorded trace.
#include <fmt/format.h>

#include <nlohmann/json.hpp>
#include <sstream>

#include "replay/sweep.hpp"
#include "support/rig.hpp"

namespace sluice::test {
namespace {

using namespace std::chrono_literals;
using Json = nlohmann::json;

constexpr std::string_view awkward_name = "a \"b\"\\\n#</script>%\xff";

class Reports : public Rig {
 protected:
  Reports() { restart({.journal_entries = 10'000}); }

  std::vector<Json> events(const std::string& phase) {
    const Json all = Json::parse(context->report(Report::timeline)).at("traceEvents");
    std::vector<Json> found;
    std::ranges::copy_if(all, std::back_inserter(found),
                         [&](const Json& each) { return each.at("ph") == phase; });
    return found;
  }

  // Each span of a lane, as its name, start and length in microseconds.
  std::vector<std::string> lane(const std::string& name) {
    std::vector<std::string> spans;
    for (const Json& thread : events("M")) {
      if (thread.at("name") != "thread_name" || thread.at("args").at("name") != name) continue;
      for (const Json& span : events("X")) {
        if (span.at("tid") != thread.at("tid")) continue;
        if (!origin) origin = span.at("ts").get<double>();
        spans.push_back(fmt::format("{} {:.3f}+{:.3f}", span.at("name").get<std::string>(),
                                    span.at("ts").get<double>() - *origin, span.at("dur").get<double>()));
      }
    }
    return spans;
  }

  tools::Trace recorded() {
    std::istringstream text(context->report(Report::trace));
    return tools::read_trace(text);
  }

  std::optional<double> origin;
};

TEST_F(Reports, TheTableAndTheJsonHaveEachDevicesCounters) {
  const Place first = add_device(2);
  add_device(2);
  const std::vector<Data> data = dirty(first, 3);
  EXPECT_THAT(context->report(Report::counters_table),
              testing::ContainsRegex("device 0 +device 1\ntasks +3 +0\n.*\nevictions +1 +0\n"));
  const Json devices_said = Json::parse(context->report(Report::counters_json)).at("devices");
  ASSERT_EQ(devices_said.size(), 2);
  EXPECT_EQ(devices_said[0].at("stored_bytes"), block);
  EXPECT_EQ(devices_said[1].at("stored_bytes"), 0);
}

TEST_F(Reports, TimeStarvedCountsOnceHoweverManyWait) {
  const Place gpu = add_device(1);
  Outcome& holder = hold(gpu, {read(wrap("held"))});
  sim.run_for(1ms);
  EXPECT_EQ(counters(gpu).starved_ns, 0);
  const Outcome& first = run(gpu, {read(wrap("a"))});
  const Outcome& second = run(gpu, {read(wrap("b"))}, 0, 0, {.name = "second"});
  sim.run_for(3ms);
  EXPECT_EQ(counters(gpu).starved_ns, 3'000'000);
  context->cancel(first.ticket);
  sim.run_for(1ms);
  context->cancel(second.ticket);
  sim.run_for(5ms);
  release(holder);
  EXPECT_EQ(counters(gpu).starved_ns, 4'000'000);

  std::vector<double> times;
  for (const char* phase : {"b", "e"}) {
    for (const Json& each : events(phase)) {
      if (each.at("cat") == "parked") times.push_back(each.at("ts"));
    }
  }
  ASSERT_EQ(times.size(), 4);
  EXPECT_NEAR(times[2] - times[0], 3000, 1e-6);
  EXPECT_NEAR(times[3] - times[1], 4000, 1e-6);
}

TEST_F(Reports, TheTimelineDrawsWorkWhenItRanAndNotWhenItWasQueued) {
  const Place gpu = add_device(4);
  const Data a = wrap("a");
  const Data b = wrap("b");
  submit(gpu, {update(a)}, 0, 0, {.name = "first"});
  submit(gpu, {update(a).push_out(), read(b)}, 0, 0, {.name = "second"});
  settle();
  EXPECT_THAT(lane("uploads"), ElementsAre("a 0.000+0.256", "b 0.256+0.256"));
  EXPECT_THAT(lane("compute 0"), ElementsAre("first 0.256+1.000", "second 1.256+1.000"));
  EXPECT_THAT(lane("downloads"), ElementsAre("a 2.256+0.256"));
  EXPECT_EQ(events("C").front().at("args").at("in use"), block);
  EXPECT_EQ(events("C").back().at("args"),
            Json({{"in use", 0}, {"writing back", 0}, {"owned", 0}, {"clean", 2 * block}}));
}

TEST_F(Reports, NamesStayText) {
  const Place gpu = add_device(2);
  run(gpu, {read(wrap(std::string(awkward_name))), read(wrap(std::string(2000, '#')))}, 0, 0,
      {.name = awkward_name});
  EXPECT_THAT(lane("compute 0"), ElementsAre(testing::StartsWith("a \"b\"\\\n#</script>%\xef\xbf\xbd ")));
  const tools::Trace trace = recorded();
  ASSERT_EQ(trace.graph.tasks.size(), 1);
  EXPECT_EQ(trace.graph.tasks[0].name, "a%20\"b\"\\%0A%23</script>%25%FF");
  EXPECT_EQ(trace.graph.data.size(), 2);
}

TEST_F(Reports, TheTraceHasTheTasksThatRanInTheOrderOfTheirRequests) {
  const Place gpu = add_device(2);
  const Data a = wrap("tile");
  const Data b = wrap("tile");
  const Data t = context->temporary(100);
  run(gpu, {read(t)}, 0, 0, {.name = "refused"});
  run(gpu, {read(a), write(t), read(a)}, 0, 0, {.name = "make"});
  run(gpu, {read(a), read(b), read(t)}, 0, 0, {.name = "too_large"});
  run(host, {read(t), update(b)});
  EXPECT_EQ(context->report(Report::trace),
            "data tile.0 256\ndata data.2 100 temp\ntask make us=1.000 r:tile.0 w:data.2\n"
            "data tile.1 256\ntask task on=host us=0.000 r:data.2 rw:tile.1\n");
}

TEST_F(Reports, TheTraceHasAddsAndScratchAndNoneOfTheMerges) {
  const Data a = wrap("a");
  const Data sum = wrap("sum");
  const auto nothing = [](const Launch&) {};
  context->set_reduction(sum, {nothing, nothing});
  run(host, {commute(a), add(sum)}, 0, 0, {.workspace_bytes = 10});
  run(host, {read(sum)});
  EXPECT_THAT(context->report(Report::trace),
              testing::MatchesRegex(
                  "data a.0 256\ndata sum.1 256\ntask task on=host us=[0-9.]+ scratch=10 c:a.0 add:sum.1\n"
                  "task task on=host us=[0-9.]+ r:sum.1\n"));
}

TEST_F(Reports, ARecordedRunReplaysToItsOwnTrafficAndSaysWhatMoreMemoryWouldSave) {
  const Place gpu = add_device(4, {}, {.eviction = Eviction::lru});
  std::vector<Data> data;
  for (int index = 0; index < 8; ++index) data.push_back(wrap("d"));
  for (int task = 0; task < 40; ++task) run(gpu, {read(data[task % 8])});
  tools::Trace trace = recorded();
  const std::vector<tools::SweepPoint> curve = tools::sweep(trace, {});
  const auto as_run = std::ranges::find(curve, 4 * block, &tools::SweepPoint::capacity_bytes);
  ASSERT_NE(as_run, curve.end());
  EXPECT_THAT(as_run->moved_bytes, ElementsAre(counters(gpu).loaded_bytes, testing::Le(40 * block),
                                               testing::Lt(30 * block), 8 * block));
  EXPECT_THAT(as_run->seconds, testing::Each(testing::DoubleNear(40e-6, 1e-6)));
  EXPECT_EQ(curve.front().capacity_bytes, block);
  EXPECT_THAT(curve.back().moved_bytes, testing::Each(8 * block));
}

TEST_F(Reports, HintsAreNotCreditedWithWhatTheProgramAlreadyFreed) {
  const Place gpu = add_device(4, {}, {.eviction = Eviction::lru});
  const Data reused = context->temporary(block);
  for (int round = 0; round < 10; ++round) {
    const Data scratch = context->temporary(block);
    run(gpu, {write(scratch), write(reused)});
    round % 2 == 0 ? run(gpu, {read(scratch), read(reused).discard_after()})
                   : run(gpu, {read(scratch), read(reused)});
    if (round % 2 == 1) context->discard(reused).check();
  }
  ASSERT_EQ(counters(gpu).stored_bytes, 0);
  tools::Trace trace = recorded();
  EXPECT_EQ(trace.graph.data.size(), 20);
  for (const tools::SweepPoint& point : tools::sweep(trace, {})) {
    EXPECT_THAT(point.moved_bytes, testing::Each(0));
  }
}

TEST_F(Reports, ADatumIsFreedWhereItWasRetiredAndNotWhereThatWasCalledOff) {
  const Place gpu = add_device(4);
  const Data kept = wrap("kept");
  const Data retired = wrap("retired");
  Outcome& holder = hold(gpu, {read(kept), update(retired)});
  context->cancel(retire(kept, Retire::drop).ticket);
  release(holder);
  ASSERT_TRUE(retire(retired, Retire::keep).ok());
  ASSERT_TRUE(run(gpu, {read(kept)}).ok());
  const graph::Graph graph = recorded().graph;
  EXPECT_EQ(graph.data[0].freed_after, std::nullopt);
  EXPECT_EQ(graph.data[1].freed_after, graph::TaskId{0});
}

TEST_F(Reports, AFullJournalKeepsAValidStartAndSaysSo) {
  restart({.journal_entries = 20});
  const std::vector<Data> data = dirty(add_device(2), 30);
  EXPECT_THAT(recorded().graph.tasks.size(), AllOf(testing::Gt(1), testing::Lt(10)));
  EXPECT_THAT(context->report(Report::trace), HasSubstr("only the start"));
  EXPECT_EQ(Json::parse(context->report(Report::timeline)).at("otherData").at("cut_short"), true);
}

TEST_F(Reports, WithNoJournalTheErrorNamesTheOption) {
  restart({});
  EXPECT_THAT(thrown_by([&] { return context->report(Report::timeline); }).message(),
              HasSubstr("journal_entries"));
}

}  // namespace
}  // namespace sluice::test
