// Parts and changing sizes, through the compiler, a Sequence and traces.
#include <fmt/format.h>

#include <random>

#include "graph/replaying.hpp"
#include "graph/sequence_rig.hpp"

namespace sluice::graph {
namespace {

using testing::HasSubstr;

std::string complaint_about(const std::string& text) {
  try {
    replay_text(text, {.backend = tools::Kind::sim});
  } catch (const Error& error) {
    return error.what();
  }
  return "none";
}

// Each of three wholes has four ranges, two boxes and itself. A task takes one from each of some.
std::string random_parts_trace(unsigned seed) {
  std::mt19937 random(seed);
  const std::array<std::string, 7> modes = {"r", "r", "r", "w", "rw", "c", "add"};
  std::string text = "data L 100 temp\ntask first w:L\n";
  for (int whole = 0; whole < 3; ++whole) {
    text += fmt::format("data {0}6 2048 {1}\ntask fill w:{0}6\n", whole, random() % 2 == 0 ? "temp" : "");
    for (int part = 0; part < 4; ++part) {
      const std::size_t first = random() % 8;
      text += fmt::format("part {0}{1} {0}6 {2} {3}\n", whole, part, 256 * first,
                          1 + random() % (256 * (8 - first)));
    }
    text += fmt::format("part {0}4 {0}6 {1} 64 rows=4 pitch=256\n", whole, random() % 1024);
    text += fmt::format("part {0}5 {0}6 {1} 32 rows=2 pitch=256 planes=2 plane_pitch=1024\n", whole,
                        random() % 512);
  }
  for (int task = 0; task < 80; ++task) {
    text += fmt::format("task t us={} {}", random() % 5, random() % 10 == 0 ? "on=host" : "");
    for (std::size_t flows = 1 + random() % 2, whole = random(); flows > 0; --flows) {
      const std::size_t part = random() % 7;
      text += fmt::format(" {}:{}{}", modes[random() % (part < 4 ? 7 : 6)], ++whole % 3, part);
    }
    if (random() % 4 == 0) text += fmt::format(" {}:L size={}:L", modes[3 + random() % 2], random() % 1025);
    text += random() % 4 == 0 ? " r:L\n" : "\n";
  }
  return text + "free 06\n";
}

constexpr RandomTraces traces_with_parts{.text_of = random_parts_trace,
                                         .tasks = 84,
                                         .capacity_bytes = 6 * KiB,
                                         .bounded_host_bytes = 8 * KiB,
                                         .windows = {16, 1000}};

TEST(PartsInGraphs, RandomTracesGiveTheValuesOfProgramOrder) {
  verify_traces(traces_with_parts, tools::Kind::sim, 24, 3);
}
TEST(PartsInGraphs, TheyDoOnHostDevices) { verify_traces(traces_with_parts, tools::Kind::host, 8, 3); }
TEST(PartsInGraphs, TheyDoOnCards) {
  if (!tools::is_present(tools::Kind::cuda)) GTEST_SKIP() << "there is no card";
  verify_traces(traces_with_parts, tools::Kind::cuda, 4, 1);
}

// Two arrays of bands of 8 MiB. A task reads a band and the edges of its neighbours, as one part or as three.
std::string stencil_trace(bool has_edge_parts) {
  constexpr std::size_t bands = 24;
  constexpr std::size_t band = 8 * MiB;
  constexpr std::size_t edge = 32 * KiB;
  std::string text;
  for (const char array : {'A', 'B'}) {
    text += fmt::format("data {} {}\n", array, (bands + 2) * band);
    for (std::size_t at = 1; at <= bands; ++at) {
      text += fmt::format(
          "part {0}{1} {0} {2} {3}\npart {0}h{1} {0} {4} {5}\npart {0}l{1} {0} {4} {6}\npart {0}r{1} {0} {7} "
          "{6}\n",
          array, at, at * band, band, at * band - edge, band + 2 * edge, edge, (at + 1) * band);
    }
  }
  for (int sweep = 0; sweep < 8; ++sweep) {
    const auto [from, to] = sweep % 2 == 0 ? std::pair('A', 'B') : std::pair('B', 'A');
    for (std::size_t at = 1; at <= bands; ++at) {
      text += has_edge_parts
                  ? fmt::format("task t us=100 r:{0}{2} r:{0}l{2} r:{0}r{2} w:{1}{2}\n", from, to, at)
                  : fmt::format("task t us=100 r:{0}h{2} w:{1}{2}\n", from, to, at);
    }
  }
  return text;
}

TEST(PartsInGraphs, APlanForSlicesThatDoNotFitIsNoSlowerThanNoHintsAndWithRoomMovesFarLess) {
  for (const bool has_edge_parts : {false, true}) {
    for (const std::size_t capacity_bytes : {64 * MiB, 192 * MiB}) {
      SCOPED_TRACE(fmt::format("{} {}", has_edge_parts, capacity_bytes));
      const auto under = [&](Policy policy) {
        return replay_text(stencil_trace(has_edge_parts),
                           {.backend = tools::Kind::sim, .capacity_bytes = capacity_bytes, .policy = policy});
      };
      const tools::ReplayReport plain = under(Policy::lru);
      const tools::ReplayReport reordered = under(Policy::reorder);
      EXPECT_LE(under(Policy::hints).simulated_seconds, 1.02 * *plain.simulated_seconds);
      EXPECT_LE(reordered.simulated_seconds, 1.02 * *plain.simulated_seconds);
      if (capacity_bytes == 64 * MiB) continue;
      EXPECT_LT(reordered.counters.loaded_bytes, plain.counters.loaded_bytes / 3);
    }
  }
}

TEST(PartsInGraphs, OnlyTasksThatOverlapDependOnEachOther) {
  Graph graph;
  const DataId whole = graph.add_data({1024});
  const auto nothing = [](const Launch&) {};
  for (const Box box : {Box{0, 512}, Box{512, 512}, Box{256, 256}}) {
    graph.add_task({.accesses = {update(graph.add_part(whole, box))}, .device_body = nothing});
  }
  const Plan plan = compile(graph, {{4096}}, {.policy = Policy::hints});
  EXPECT_THAT(plan.steps[1].predecessors, testing::IsEmpty());
  EXPECT_THAT(plan.steps[2].predecessors, testing::ElementsAre(0));
}

TEST(PartsInGraphs, RunRefusesHandlesThatOverlapUnlessTheGraphSaysSo) {
  SequenceRig rig(4);
  const Data tile = rig.tile();
  const Data front = rig.context.part(tile, {0, 512});
  const Graph graph{.data = {{512, "a"}, {512, "b"}}};
  const auto run_with = [&](const Data& other) {
    return run(rig.context, graph, compile(graph, machine_of(rig.context)), std::array{front, other});
  };
  EXPECT_TRUE(run_with(rig.context.part(tile, {512, 512})));
  EXPECT_THAT(run_with(rig.context.part(tile, {511, 512})).message(),
              HasSubstr("'b') is a part that overlaps"));
}

TEST(PartsInGraphs, ASequenceOrdersAPartBehindTasksOnItsWholeFromBeforeItWasMade) {
  SequenceRig rig(2);
  const Data tile = rig.tile();
  for (int task = 0; task < 50; ++task) rig.tasks->insert({sluice::update(tile)}, SequenceRig::increment);
  const Data first = rig.context.part(tile, {0, sizeof(int)});
  rig.tasks->insert({sluice::update(first)}, SequenceRig::increment);
  rig.tasks->insert({sluice::update(tile)}, SequenceRig::increment);
  EXPECT_EQ(rig.value_of(first), 52);
}

TEST(PartsInGraphs, ASequenceTakesATaskThatOnlyFitsOnceItsInputHasBeenGivenItsSize) {
  SequenceRig rig(2);
  const Data list = rig.context.temporary(GiB);
  const Data input = rig.tile();
  Result<Grant> gate = rig.tasks->acquire_blocking(Context::host(), {sluice::write(input)});
  rig.tasks->insert({sluice::write(list).resized(8), sluice::read(input)}, SequenceRig::work);
  rig.tasks->insert({sluice::read(list)}, SequenceRig::work);
  gate->release_now();
  EXPECT_TRUE(rig.tasks->wait());
  EXPECT_THROW(rig.tasks->insert({sluice::write(rig.tile()).resized(8)}, SequenceRig::work), Error);
}

TEST(PartsInGraphs, AValueThatAnOverlappingWriteEndsIsNotPushedOutForALaterReader) {
  EXPECT_EQ(complaint_about("data W 1024\npart A W 0 512\ntask a w:A\ntask b w:W\ntask c on=host r:A"),
            "none");
}

TEST(PartsInGraphs, AddsIntoOverlappingPartsKeepTheirOrder) {
  const std::string text =
      "data W 1024 temp\ndata X 8\npart P W 0 512\ntask x on=host us=99 w:X\ntask a add:W r:X\ntask b "
      "add:P\n";
  EXPECT_EQ(replay_text(text, {.backend = tools::Kind::sim, .devices = 2, .verify = true}).tasks, 3);
  tools::ReplaySettings streamed{.backend = tools::Kind::sim, .verify = true};
  streamed.window = 8;
  EXPECT_EQ(replay_text(text, streamed).tasks, 3);
}

TEST(PartsInGraphs, ATaskWhosePartsFitNoDeviceRunsOnTheHost) {
  Graph graph;
  const DataId whole = graph.add_data({4200});
  const auto nothing = [](const Launch&) {};
  for (const DataId data : {graph.add_part(whole, {0, 2100}), graph.add_part(whole, {2100, 2100}), whole}) {
    graph.add_task({.accesses = {update(data)}, .device_body = nothing, .host_body = nothing});
  }
  EXPECT_EQ(compile(graph, {{4096}}).steps.back().place, Context::host());
}

TEST(PartsInGraphs, ASequenceSendsTheReaderOfWhatIsToGrowToTheHost) {
  SequenceRig rig(2);
  const Data list = rig.context.temporary(8);
  rig.tasks->insert({sluice::write(list).resized(4 * KiB)}, SequenceRig::increment,
                    {.place = Context::host()});
  rig.tasks->insert({sluice::update(list)}, SequenceRig::increment, {.host_body = SequenceRig::increment});
  EXPECT_TRUE(rig.tasks->wait());
}

TEST(PartsInGraphs, ASequenceCountsTheOldSizeOfWhatAnUpdateShrinks) {
  SequenceRig rig(2);
  const Data list = rig.context.temporary(4 * KiB);
  rig.tasks->insert({sluice::write(list)}, SequenceRig::increment, {.place = Context::host()});
  rig.tasks->insert({sluice::update(list).resized(8)}, SequenceRig::increment,
                    {.host_body = SequenceRig::increment});
  EXPECT_TRUE(rig.tasks->wait());
  EXPECT_EQ(list.size_bytes(), 8);
}

TEST(PartsInGraphs, ASequenceRefusesOverlappingOutputsAtOnce) {
  SequenceRig rig(4);
  const Data tile = rig.tile();
  const Data front = rig.context.part(tile, {0, 8});
  for (const Data& other : {tile, rig.context.part(tile, {7, 8})}) {
    EXPECT_THROW(rig.tasks->insert({sluice::write(front), sluice::write(other)}, SequenceRig::work), Error);
  }
  EXPECT_EQ(rig.value_of(tile), 0);
}

TEST(PartsInGraphs, ARecordingOfAWholeThatGrewBeforeItHadPartsReplays) {
  SequenceRig rig(4);
  const Data list = rig.context.temporary(512);
  rig.tasks->insert({sluice::write(list).resized(600)}, SequenceRig::work);
  ASSERT_TRUE(rig.tasks->wait());
  rig.tasks->insert({sluice::read(rig.context.part(list, {590, 10}))}, SequenceRig::work);
  ASSERT_TRUE(rig.tasks->wait());
  EXPECT_EQ(complaint_about(rig.context.report(Report::trace)), "none");
}

TEST(PartsInGraphs, ARecordingHasThemAndReplays) {
  SequenceRig rig(4);
  const Data whole = rig.tile("A");
  const Data list = rig.context.temporary(512, "T");
  const Data box = rig.context.part(whole, {8, 16, 2, 64, 3, 256}, "E");
  rig.tasks->insert({sluice::read(box), sluice::write(list)},
                    [](const Launch& on) { on.shrink(1, 300).check(); });
  rig.tasks->insert({sluice::update(list).resized(400), sluice::update(whole)}, SequenceRig::work);
  ASSERT_TRUE(rig.tasks->wait());
  const std::string trace = rig.context.report(Report::trace);
  EXPECT_THAT(trace, testing::AllOf(HasSubstr("part E.2 A.0 8 16 rows=2 pitch=64 planes=3 plane_pitch=256\n"),
                                    HasSubstr("w:T.1 size=300:T.1"), HasSubstr("rw:T.1 size=400:T.1")));
  EXPECT_EQ(replay_text(trace, {.backend = tools::Kind::sim, .verify = true}).tasks, 2);
}

TEST(PartsInGraphs, ATracesFaultsAreNamedByLine) {
  const std::string data = "data A 4 KiB\ndata T 1KiB temp\n";
  EXPECT_EQ(complaint_about(data + "PART E A 1 KiB 2 KiB\ntask t r:E w:T SIZE=2 KiB:T"), "none");
  EXPECT_EQ(complaint_about(data + "task size=1024 r:A"), "none");
  EXPECT_THAT(complaint_about(data + "part E A 0 8\ntask t w:A w:E"),
              testing::AllOf(HasSubstr("line 4"), HasSubstr("overlaps")));
  EXPECT_THAT(complaint_about("data A 1TiB\npart E A 0 1 rows=1000000000 pitch=2"),
              HasSubstr("rows of parts"));
  for (const auto& [line, says] : std::initializer_list<std::pair<std::string, std::string>>{
           {"part E A 4096 1", "does not end within"},
           {"part E A 0", "an offset and a size"},
           {"part E B 0 1", "has not been declared"},
           {"part E A 0 8 rows=2", "only 0 apart"},
           {"part E A 0 8 rows=2 rows=2", "out of place"},
           {"task t w:A size=3:A", "not declared as temp"},
           {"task t w:T size=3", "as in size=300:T"},
           {"task t r:A size=3:T", "writes or updates"}}) {
    EXPECT_THAT(complaint_about(data + line), testing::AllOf(HasSubstr("line 3"), HasSubstr(says)));
  }
  EXPECT_THAT(complaint_about(data + "part E T 0 8\ntask t w:E\ntask u r:T"),
              testing::AllOf(HasSubstr("line 5"), HasSubstr("never written")));
}

}  // namespace
}  // namespace sluice::graph
