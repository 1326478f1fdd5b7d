#include "share/machine.hpp"

namespace sluice::test {
namespace {

using share::Card;
using share::Identity;
using share::Source;
using Censuses = Machine;

std::vector<std::pair<std::uint32_t, std::size_t>> holdings(const Card& card) {
  std::vector<std::pair<std::uint32_t, std::size_t>> all;
  for (const share::Process& process : card.processes) {
    all.emplace_back(process.pid, process.bytes.value_or(0) / MiB);
  }
  return all;
}

TEST_F(Censuses, ACardsProcessesAreMergedNamedAndAddedUp) {
  set_cards({card("GPU-aa", 12287, 550,
                  {{"reserved", 237 * MiB},
                   {"busy", 93},
                   {"compute", processes({{10, 3000}, {11, 8000}})},
                   {"graphics", processes({{12, 100}, {10, 3000}})},
                   {"mps", processes({{13, 200}})},
                   {"samples", {{11, 9, 80}, {11, 5, 20}}}})});
  add_process(11, "train", "/dev/nvidiactl", 'c');
  const Card found = only_card();
  EXPECT_THAT((std::array{found.total_bytes / MiB, found.used_bytes / MiB, found.driver_bytes / MiB,
                          found.unexplained_bytes / MiB}),
              ElementsAre(12287, 11737, 237, 200));
  EXPECT_EQ(found.utilisation, 93);
  using testing::Pair;
  ASSERT_THAT(holdings(found), ElementsAre(Pair(11, 8000), Pair(10, 3000), Pair(13, 200), Pair(12, 100)));
  const share::Process& largest = found.processes[0];
  EXPECT_EQ(largest.identity, Identity::confirmed);
  EXPECT_THAT((std::array{largest.user, largest.command, largest.container}),
              ElementsAre("root", "train --flag", std::string(64, 'c')));
  EXPECT_EQ(largest.start_ticks, 777);
  EXPECT_EQ(largest.utilisation, 80);
  EXPECT_EQ(found.processes[1].utilisation, 0);
  EXPECT_THAT(describe_holders(found),
              AllOf(HasSubstr("process 11 (root: train --flag, in container cccccccccccc) holds 8000 MiB"),
                    HasSubstr("200 MiB are used by no process that can be seen")));
}

TEST_F(Censuses, AListThatGrowsBetweenCallsIsReadWhole) {
  std::vector<std::pair<std::int64_t, std::int64_t>> many;
  for (int pid = 1; pid <= 300; ++pid) many.emplace_back(pid, 1);
  set_cards({card("GPU-aa", 1000, 700, {{"growth", 20}, {"compute", processes(many)}})});
  EXPECT_EQ(only_card().processes.size(), 300);
}

TEST_F(Censuses, TheLongerRecordsOfSomeDriversAreRead) {
  set_cards(
      {card("GPU-aa", 1000, 400, {{"stride", 32}, {"compute", processes({{7, 300}, {8, 200}, {9, 100}})}})});
  EXPECT_THAT(holdings(only_card()),
              ElementsAre(testing::Pair(7, 300), testing::Pair(8, 200), testing::Pair(9, 100)));
}

TEST_F(Censuses, ASizeThatIsNotAvailableIsNeverAddedUp) {
  set_cards({card("GPU-aa", 1000, 400, {{"compute", processes({{7, -1}, {8, 100}})}})});
  const Card found = only_card();
  EXPECT_EQ(found.processes.at(1).bytes, std::nullopt);
  EXPECT_EQ(found.processes.at(1).utilisation, std::nullopt);
  EXPECT_EQ(found.unexplained_bytes, 500 * MiB);
}

TEST_F(Censuses, ProcessesThatExceedTheUsedFigureDoNotWrapIt) {
  set_cards({card("GPU-aa", 1000, 900, {{"compute", processes({{7, 500}})}})});
  EXPECT_EQ(only_card().unexplained_bytes, 0);
}

TEST_F(Censuses, ABusyCardWithNoListOrForeignIdsIsOccupiedByAnUnknownOwner) {
  set_cards({card("GPU-aa", 12, 1), card("GPU-bb", 12, 1, {{"list_reply", 4}}),
             card("GPU-cc", 12, 1, {{"compute", processes({{40, 6}, {41, 5}})}})});
  add_process(40, "innocent", "/dev/null");
  enter_container();
  const std::vector<Card> cards = census().cards();
  EXPECT_EQ(describe_holders(cards.at(0)), "11 MiB are used by no process that can be seen");
  EXPECT_THAT(cards.at(1).notes, ElementsAre(HasSubstr("did not list all the processes")));
  EXPECT_THAT(
      describe_holders(cards.at(2)),
      AllOf(HasSubstr("unknown owner (the driver's process 40) holds 6 MiB"), Not(HasSubstr("innocent"))));
  EXPECT_EQ(cards.at(2).processes.at(1).identity, Identity::unknown);
}

TEST_F(Censuses, AnIdentityIsConfirmedOnlyByTwoKindsOfEvidence) {
  set_cards({card("GPU-aa", 12, 1, {{"compute", processes({{40, 3}, {41, 2}, {42, 1}})}})});
  add_process(40, "on a GPU");
  add_process(41, "another user's", "");
  add_process(42, "on none", "/dev/null");
  const auto identities = [&] {
    std::vector<Identity> all;
    for (const share::Process& process : only_card().processes) all.push_back(process.identity);
    return all;
  };
  EXPECT_THAT(identities(), ElementsAre(Identity::confirmed, Identity::likely, Identity::unknown));
  enter_container();
  EXPECT_THAT(identities(), ElementsAre(Identity::likely, Identity::unknown, Identity::unknown));
}

TEST_F(Censuses, CardsAreMatchedToCudaByUuidAndNotByIndex) {
  set_cards({card("GPU-aa", 12, 1, {{"bus", 0x3b}}), card("GPU-BB", 24, 24, {{"bus", 0xaf}})});
  root.write("sys/bus/pci/devices/0000:3b:00.0/numa_node", "-1\n");
  root.write("sys/bus/pci/devices/0000:af:00.0/numa_node", "1\n");
  probes.cuda_cards = {{{.uuid = "bb"}}};
  for (const char* id : {"0", "GPU-BB", "gpu-b"}) {
    const Card found = census().card(id).value();
    EXPECT_EQ(found.free_bytes, 24 * MiB);
    EXPECT_EQ(found.numa_node, 1);
    EXPECT_EQ(found.ordinal, 0);
  }
  const Card other = census().cards().at(1);
  EXPECT_TRUE(other.hidden);
  EXPECT_EQ(other.numa_node, std::nullopt);
  EXPECT_EQ(census().card("1").status().code(), Code::unavailable);
  EXPECT_THAT(census().card("GPU-").status().message(), HasSubstr("2 cards"));
}

TEST_F(Censuses, MigSlicesStandInForTheirCardAndALostCardIsLeftOut) {
  set_cards({card("GPU-00", 1, 1, {{"handle_reply", 15}}),
             {{"uuid", "GPU-aa"}, {"bus", 2}, {"slices", {card("MIG-a1", 10, 4), card("MIG-a2", 20, 20)}}}});
  probes.cuda_cards = {{{.uuid = "a2"}}};
  const std::vector<Card> cards = census().cards();
  ASSERT_EQ(cards.size(), 2);
  EXPECT_EQ(cards[0].uuid, "MIG-a2");
  EXPECT_EQ(cards[0].total_bytes, 20 * MiB);
  EXPECT_EQ(cards[1].pci_bus_id, "0000:02:00.0");
}

TEST_F(Censuses, WithoutNvmlTheFiguresAreCudasAndItSaysSo) {
  probes.cuda_cards = {{{.uuid = "aa", .total_bytes = 12 * MiB}, {.uuid = "bb", .total_bytes = 12 * MiB}}};
  std::vector<int> asked;
  probes.cuda_free_bytes = [&](int ordinal) {
    return asked.push_back(ordinal), ordinal == 0 ? std::optional(5 * MiB) : std::nullopt;
  };
  root.write("nvml.json", R"({"init_reply": 9})");
  EXPECT_EQ(census().nvml().message(), "NVML could not be started: Refused");
  probes.nvml_library = root / "no such library";
  const Card found = census().card("0").value();
  EXPECT_THAT(asked, ElementsAre(0)) << "asking creates a context, so only the card that is wanted is asked";
  EXPECT_EQ(found.source, Source::cuda);
  EXPECT_EQ(found.unexplained_bytes, 7 * MiB);
  EXPECT_THAT(found.notes, ElementsAre(HasSubstr("NVML could not be loaded"), HasSubstr("CUDA's")));
  EXPECT_EQ(census().card("1")->source, Source::none);
}

TEST_F(Censuses, AnIntegratedGpuHasTheKernelsFigureAndMirrorsCountAgainstIt) {
  set_cards({{{"uuid", "GPU-aa"}}});
  probes.cuda_cards = {{{.uuid = "aa", .total_bytes = 120 * GiB, .integrated = true}}};
  probes.cuda_free_bytes = [](int) { return 3 * GiB; };
  root.write("proc/meminfo", fmt::format("MemTotal: {} kB\nMemFree: {} kB\nMemAvailable: {} kB\n", 120 * MiB,
                                         3 * MiB, 116 * MiB));
  const share::Supply supply = supply_of(only_card());
  EXPECT_THAT(supply.description, HasSubstr("by the system figure"));
  share::Demand demand{.device = {.capacity_bytes = 20 * GiB}};
  EXPECT_TRUE(check(demand, supply));
  demand.mirror_bytes = 100 * GiB;
  EXPECT_THAT(check(demand, supply).message(),
              AllOf(HasSubstr("needs 122912 MiB"), HasSubstr("118784 MiB free"), HasSubstr("system figure")));

  root.write("proc/self/cgroup", "0::/job/step\n");
  root.write("sys/fs/cgroup/job/step/memory.max", "max\n");
  root.write("sys/fs/cgroup/job/memory.max", std::to_string(10 * GiB));
  root.write("sys/fs/cgroup/job/memory.stat", fmt::format("file 99\nanon {}\n", 2 * GiB));
  EXPECT_EQ(only_card().free_bytes, 8 * GiB);
}

}  // namespace
}  // namespace sluice::test
