#include "replay/replay.hpp"

#include <fmt/format.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <sstream>

#include "common/text.hpp"
#include "support/folder.hpp"
#include "support/forwarder.hpp"

namespace sluice::tools {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::StartsWith;

const std::string plain =
    "data A 4KiB\ndata T 4096 temp\ntask scale r:A w:T\ntask sum us=120 r:T rw:A\ntask check on=host r:A\n";

Trace parse(const std::string& text, const TraceLimits& limits = {}) {
  std::istringstream input(text);
  return read_trace(input, limits);
}

std::string summary(const Trace& trace) {
  std::ostringstream text;
  for (const graph::Datum& datum : trace.graph.data) {
    text << datum.name << ' ' << datum.size_bytes << ' ' << datum.temporary << ';';
  }
  for (const graph::Task& task : trace.graph.tasks) {
    text << task.name << ' ' << task.cost.count() << (task.place && task.place->is_host() ? " host" : "");
    for (const graph::Access& access : task.accesses) {
      text << ' ' << static_cast<int>(access.mode) << trace.graph[access.data].name;
    }
    text << ';';
  }
  return text.str();
}

template <class Action>
std::string complaint(Action action) {
  try {
    action();
  } catch (const Error& error) {
    return error.what();
  }
  return "accepted";
}

TEST(TraceFormat, ReadsTracesAsPeopleSaveThem) {
  const std::string meaning = "A 4096 0;T 4096 1;scale 0 1A 2T;sum 120000 1T 3A;check 0 host 1A;";
  std::string utf16 = "\xFF\xFE";
  for (const char c : plain) utf16 += {c, '\0'};
  for (const std::string& text :
       {plain, utf16,
        std::string(
            "\uFEFFDATA A 4 kib\r\n\r\n# note\r\nData\tT\t4096 B\tTEMP # why\r\nTASK scale R:A W:T\r\n"
            "  task sum US=120.0 r:T Rw:A\r\ntask check ON=Host r:A"),
        std::string("data\u00A0A 0.00390625MiB\rdata T 4096 temp\rtask scale r:A w:T\rtask sum r:T rw:A "
                    "us=1.2e2\rtask check r:A on=host\r")}) {
    EXPECT_EQ(summary(parse(text)), meaning);
  }
}

TEST(TraceFormat, TasksCommuteAddAndHaveScratch) {
  const Trace trace =
      parse("data A 1\ndata T 1 temp\ntask a C:A Scratch=2 KiB ADD:T\ntask b scratch=1.5MiB r:T");
  EXPECT_EQ(summary(trace), "A 1 0;T 1 1;a 0 4A 5T;b 0 1T;");
  EXPECT_EQ(trace.graph.tasks[0].workspace_bytes, 2 * KiB);
  EXPECT_EQ(trace.graph.tasks[1].workspace_bytes, 1536 * KiB);
}

TEST(TraceFormat, SizesAreAsPeopleTypeThemAndTheFirstDecimalOneIsPointedOut) {
  const Trace trace =
      parse("data A 8k\ndata T 2 MB temp\ndata U 1 GB\npart P A 1 K 0.3 KiB\ntask a scratch=2 M r:A");
  EXPECT_THAT(summary(trace), StartsWith("A 8192 0;T 2000000 1;U 1000000000 0;P 308 0;"));
  EXPECT_EQ(trace.graph.tasks[0].workspace_bytes, 2 * MiB);
  EXPECT_EQ(trace.warning, "line 2: '2 MB' is decimal, which is 1.9 MiB");
}

TEST(TraceFormat, NamesAreInAnyScriptAndKeepTheirCase) {
  EXPECT_EQ(summary(parse("data 行列 1\ndata a:b=c 2\ndata A:B=C 3\ntask умножить r:行列 w:A:B=C")),
            "行列 1 0;a:b=c 2 0;A:B=C 3 0;умножить 0 1行列 2A:B=C;");
}

TEST(TraceFormat, ABrokenLineIsNamedWithItsCause) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"tusk t", "'tusk' is not a statement"},
      {"data", "needs a name"},
      {"free", "needs a name"},
      {"free B", "'B' has not been declared"},
      {"free A A", "free takes one name"},
      {"data B", "'B' needs a size"},
      {"data B 4 XB", "'4 XB' is not a size"},
      {"data B -1", "'-1' is not a size"},
      {"data B 1,024", "'1,024' is not a size"},
      {"data B 4.000", "not a whole number"},
      {"data B 99999999999999999999", "over the limit"},
      {"data B 1KiB tmp", "'tmp' is out of place"},
      {"data A 1", "already declared on line 1"},
      {"task r:A", "needs a name"},
      {"task t r:B", "'B' has not been declared"},
      {"task t r: A", "'r:' needs a datum's name"},
      {"task t x:A", "'x:A' is none of"},
      {"task t us=-1", "'us=-1' is not a number"},
      {"task t us=nan", "'us=nan' is not a number"},
      {"task t us=1 us=2", "'us=2' repeats"},
      {"task t scratch=1XB", "'1XB' is not a size"},
      {"task t scratch=1 scratch=2", "'scratch=2' repeats"},
      {"task t c:T", "'T' is read, but was never written"},
      {"task t on=gpu", "'on=gpu' is neither"},
      {"task t w:T r:T", "'T' is read, but was never written"},
      {"task t \x1b[2J\xff", R"('\x1b[2J\xff')"},
      {std::string("task t\0", 7), "NUL"},
      {std::string(500, 'x'), "'" + std::string(48, 'x') + "...'"}};
  for (const auto& broken : cases) {
    EXPECT_THAT(complaint([&] { parse("data A 1\r\ndata T 1 temp\n" + broken.first); }),
                AllOf(StartsWith("line 3: "), HasSubstr(broken.second)));
  }
}

TEST(TraceFormat, AFreedDatumCannotBeUsedOrFreedAgain) {
  for (const std::string later : {"task late w:A", "FREE A"}) {
    std::istringstream text("data A 1\ntask early r:A\nfree A\n" + later);
    EXPECT_THAT([&] { read_trace(text); },
                testing::ThrowsMessage<Error>(testing::HasSubstr("'A' was freed on line 3")));
  }
}

TEST(TraceFormat, AnEndlessLineIsRefusedAtOnce) {
  struct Endless : std::streambuf {
    int_type underflow() override {
      setg(chunk.data(), chunk.data(), chunk.data() + chunk.size());
      served_bytes += chunk.size();
      return 'x';
    }
    std::string chunk = std::string(KiB, 'x');
    std::size_t served_bytes = 0;
  } endless;
  std::istream input(&endless);
  EXPECT_THAT(complaint([&] { read_trace(input); }), HasSubstr("line 1: the line is longer than the limit"));
  EXPECT_LT(endless.served_bytes, 2 * MiB);
}

TEST(TraceFormat, CountsAreLimited) {
  EXPECT_EQ(complaint([] { parse(plain, {.data = 2, .tasks = 3, .accesses = 5}); }), "accepted");
  EXPECT_EQ(complaint([] { parse(plain, {.data = 1}); }), "line 2: there are more than the limit of 1 data");
  EXPECT_EQ(complaint([] { parse(plain, {.tasks = 2}); }),
            "line 5: there are more than the limit of 2 tasks");
  EXPECT_EQ(complaint([] { parse(plain, {.accesses = 3}); }),
            "line 4: there are more than the limit of 3 accesses");
  EXPECT_THAT(complaint([] { parse(plain, {.name_bytes = 4}); }),
              HasSubstr("line 3: the name 'scale' is longer"));
}

ReplayReport replay_text(const std::string& text, const ReplaySettings& settings) {
  Trace trace = parse(text);
  return replay(trace, settings);
}

TEST(Replay, CountsBytesAndSimulatedTime) {
  const ReplayReport report = replay_text("data A 1000000\ntask a us=7 rw:A\ntask b us=100 on=host r:A",
                                          {.backend = Kind::sim, .link_gbps = 1});
  EXPECT_EQ(report.tasks, 2);
  EXPECT_EQ(report.counters.loaded_bytes, 1'000'000);
  EXPECT_EQ(report.counters.stored_bytes, 1'000'000);
  EXPECT_DOUBLE_EQ(report.simulated_seconds.value(), 2107e-6);
}

TEST(Replay, ASimulationNeedsNoMemoryForItsData) {
  const std::string text = "data A 100GiB temp\ndata B 100GiB\ntask a w:A\ntask b r:B\ntask c r:A";
  const ReplayReport report =
      replay_text(text, {.backend = Kind::sim, .capacity_bytes = 100 * GiB, .policy = graph::Policy::lru});
  EXPECT_EQ(report.counters.stored_bytes, 100 * GiB);
}

TEST(Replay, ASeedAddsDelaysThatRepeat) {
  const auto time = [](std::uint64_t seed) {
    return replay_text(plain, {.backend = Kind::sim, .seed = seed}).simulated_seconds;
  };
  EXPECT_EQ(time(1), time(1));
  EXPECT_NE(time(1), time(2));
}

TEST(Replay, VerifiesTemporariesThatGoThroughTheDisk) {
  std::string text;
  for (int index = 0; index < 64; ++index) {
    text += fmt::format("data T{0} 16KiB temp\ntask make w:T{0}\n", index);
  }
  for (int index = 0; index < 64; ++index) {
    text += fmt::format("task use {} rw:T{} r:T{}\n", index % 8 == 0 ? "on=host" : "", index, 63 - index);
  }
  const test::Folder folder;
  for (const Kind kind : {Kind::host, Kind::sim, Kind::cuda, Kind::opencl}) {
    if (!is_present(kind)) continue;
    ReplaySettings settings{
        .backend = kind, .capacity_bytes = 64 * KiB, .policy = graph::Policy::hints, .verify = true};
    settings.host = {128 * KiB};
    EXPECT_THAT(complaint([&] { replay_text(text, settings); }),
                AllOf(HasSubstr("mirror_budget_bytes"), HasSubstr("--spill")));
    settings.host.spill_folder = folder.path();
    for (const std::optional<std::size_t> window :
         {std::optional<std::size_t>(), std::optional<std::size_t>(8)}) {
      settings.window = window;
      const HostUsage host = replay_text(text, settings).host;
      EXPECT_EQ(host.peak_mirror_bytes, 128 * KiB);
      EXPECT_GE(host.disk_read_bytes, MiB - 192 * KiB);
    }
  }
}

TEST(Replay, VerifiesOnEveryBackEndAndPolicy) {
  for (const Kind kind : {Kind::host, Kind::sim, Kind::cuda, Kind::opencl}) {
    if (!is_present(kind)) continue;
    for (const graph::Policy policy :
         {graph::Policy::lru, graph::Policy::adaptive, graph::Policy::hints, graph::Policy::reorder}) {
      const std::string text = plain +
                               "data B 8KiB\ndata Z 0\ntask evict rw:B r:B rw:Z\ntask again on=host "
                               "rw:A\ntask last r:T rw:A\nfree T\nfree B";
      EXPECT_GT(
          replay_text(text, {.backend = kind, .capacity_bytes = 8 * KiB, .policy = policy, .verify = true})
              .counters.evictions,
          0);
      const ReplaySettings streamed{
          .backend = kind, .capacity_bytes = 8 * KiB, .policy = policy, .window = 3, .verify = true};
      EXPECT_GT(replay_text(text, streamed).counters.evictions, 0);
    }
  }
}

TEST(Replay, AWrongByteIsCaughtAndNamesItsTaskAndDatum) {
  struct Lossy final : test::Forwarder {
    Lossy(std::unique_ptr<Backend> inner, Route which) : Forwarder(std::move(inner)), lossy(which) {}
    Result<Event> copy(Route route, std::span<const Transfer> transfers, Backend* source) override {
      std::vector<Transfer> shorter(transfers.begin(), transfers.end());
      if (route == lossy) --shorter[0].row_bytes;
      return Forwarder::copy(route, shorter, source);
    }
    Route lossy;
  };
  const auto losing = [](Route route) {
    const auto intercept = [=](std::unique_ptr<Backend> inner) {
      return std::make_unique<Lossy>(std::move(inner), route);
    };
    return complaint(
        [&] { replay_text("data A 4KiB\ntask scale rw:A", {.verify = true, .intercept = intercept}); });
  };
  EXPECT_EQ(losing(Route::upload), "task 'scale' on line 2 read a wrong value of 'A', from byte 4095");
  EXPECT_EQ(losing(Route::download),
            "after the last task, the host had a wrong value of 'A', from byte 4095");
}

TEST(Replay, ATaskThatCannotFitOrHasNoDeviceIsNamedByLine) {
  EXPECT_THAT(
      complaint([] { replay_text(plain, {.capacity_bytes = 5000}); }),
      testing::StartsWith("line 3: task 'scale' cannot fit: it needs 8192 bytes, and 4864 are available; "));
  EXPECT_THAT(complaint([] { replay_text("\ntask t on=1", {}); }),
              StartsWith("line 2: task 't' is bound to device 1"));
}

}  // namespace
}  // namespace sluice::tools
