// Claims, and sluice-doctor, which is also the rival process.
#include <poll.h>

#include "share/machine.hpp"

namespace sluice::test {
namespace {

class Doctor : public Machine {
 protected:
  Doctor() {
    set_cards({card("GPU-aa", 12287, 550, {{"compute", processes({{4'000'000, 11000}})}}),
               card("GPU-bb", 12287, 12000)});
  }

  static Ran doctor(const std::vector<std::string>& arguments) {
    return run_to_end(with_stand_in(SLUICE_DOCTOR, arguments));
  }

  // It says which card it got, and then keeps it, from under a wrapper script.
  std::vector<std::string> claimant(std::vector<std::string> arguments = {}) {
    arguments.insert(arguments.end(), {"--claim", "--claim-folder", root.path(), "--", "sh", "-c",
                                       "(echo $CUDA_VISIBLE_DEVICES; read line); true"});
    return with_stand_in(SLUICE_DOCTOR, arguments);
  }

  Result<share::Claim> emptiest() { return claim_emptiest(census().cards(), {.folder = root.path()}); }
};
using Claims = Doctor;

TEST_F(Claims, TheEmptiestUnclaimedCardIsTakenAndOneProcessExcludesItself) {
  Result<share::Claim> first = emptiest();
  EXPECT_EQ(first->card.uuid, "GPU-bb");
  const Result<share::Claim> second = emptiest();
  EXPECT_EQ(second->card.uuid, "GPU-aa");
  EXPECT_EQ(emptiest().status().code(), Code::busy);
  const Ran rival = run_to_end(claimant());
  EXPECT_EQ(rival.status, 1) << "being refused has not cost this process its locks";
  EXPECT_THAT(rival.said, HasSubstr(fmt::format("card GPU-bb is claimed by process {}", getpid())));
  first->lock.reset();
  EXPECT_EQ(Child(claimant()).read_until(), "GPU-bb");
}

TEST_F(Claims, AHiddenCardIsLeftOutAndABadFolderIsNamed) {
  probes.cuda_cards = {{{.uuid = "aa"}}};
  EXPECT_EQ(emptiest()->card.uuid, "GPU-aa");
  EXPECT_THAT(claim(only_card(), {.folder = root / "missing"}).status().message(), HasSubstr("missing"));
  root.write("precious", "text");
  root.link("sluice-aa.lock", root / "precious");
  EXPECT_EQ(emptiest().status().code(), Code::unavailable);
  probes.cuda_cards.reset();
  set_cards({card("GPU-aa", 2, 2), card("GPU-bb", 2, 1)});
  EXPECT_EQ(emptiest()->card.uuid, "GPU-bb");
}

TEST_F(Claims, RivalsThatStartTogetherNeverShareACard) {
  std::deque<Child> rivals;
  for (int count = 0; count < 6; ++count) rivals.emplace_back(claimant());
  std::vector<std::string> won;
  for (const Child& rival : rivals) {
    if (const std::string line = rival.read_until(); line.starts_with("GPU-")) won.push_back(line);
  }
  EXPECT_THAT(won, testing::UnorderedElementsAre("GPU-aa", "GPU-bb"));
}

TEST_F(Claims, WhenTheHolderIsKilledExactlyOneRivalGetsTheCardAndLimitsStayInForce) {
  const Child watcher(
      with_stand_in(SLUICE_DOCTOR, {"--watch", "--limit", "50%", "--card", "GPU-bb", "--interval", "0.01"}));
  Child holder(claimant({"--card", "GPU-bb"}));
  ASSERT_EQ(holder.read_until(), "GPU-bb");
  const std::vector<std::string> patient = claimant({"--card", "GPU-bb", "--wait", "200"});
  std::array rivals = {Child(patient), Child(patient)};
  for (const Child& rival : rivals) {
    EXPECT_THAT(rival.read_until(),
                HasSubstr("waiting up to 200 s for a claim: card GPU-bb is claimed by process"));
  }
  holder.end(SIGKILL);
  EXPECT_EQ(holder.read_all(), "") << "the pipe closes, so its command and the wrapper died with it";

  std::array<pollfd, 2> outputs = {{{rivals[0].output(), POLLIN, 0}, {rivals[1].output(), POLLIN, 0}}};
  ASSERT_EQ(poll(outputs.data(), outputs.size(), -1), 1);
  const std::size_t winner = outputs[0].revents != 0 ? 0 : 1;
  EXPECT_EQ(rivals[winner].read_until(), "GPU-bb");
  EXPECT_THAT(claim(census().card("GPU-bb").value(), {.folder = root.path()}).status().message(),
              testing::EndsWith(fmt::format("process {}", rivals[winner].pid())));
  set_cards({card("GPU-aa", 12287, 550),
             card("GPU-bb", 12287, 100, {{"compute", processes({{4'000'001, 12000}})}})});
  EXPECT_THAT(watcher.read_until(), HasSubstr("holds 12000 MiB"));
  EXPECT_EQ(poll(&outputs[1 - winner], 1, 0), 0);
  EXPECT_EQ(rivals[winner].end(SIGTERM), 128 + SIGTERM) << "the signal is passed on";
  EXPECT_EQ(rivals[winner].read_all(), "");
  EXPECT_EQ(rivals[1 - winner].read_until(), "GPU-bb");
}

TEST_F(Claims, AWaiterGoesByTheMemoryThatIsFreeWhenItsTurnComes) {
  Result<share::Claim> roomy = emptiest();
  const Child waiter(claimant({"--wait", "4m", "--require-free", "11G"}));
  EXPECT_THAT(waiter.read_until(), HasSubstr("waiting up to 240 s"));
  set_cards({card("GPU-aa", 12287, 12000), card("GPU-bb", 12287, 12000)});
  EXPECT_EQ(waiter.read_until(), "GPU-aa");
}

TEST_F(Claims, SeveralCardsAreClaimedTogetherOrNotAtAll) {
  Result<share::Claim> one = emptiest();
  const Child waiter(claimant({"--count", "2", "--wait", "200"}));
  EXPECT_THAT(waiter.read_until(), HasSubstr("GPU-bb is claimed"));
  EXPECT_TRUE(
      claim(census().card("GPU-aa").value(), {.folder = root.path(), .wait = std::chrono::seconds(200)}))
      << "it holds neither while it waits";
  one->lock.reset();
  EXPECT_EQ(waiter.read_until(), "GPU-bb,GPU-aa");
  EXPECT_EQ(emptiest().status().code(), Code::busy);
  EXPECT_EQ(claim_several(census().cards(), 3, {.folder = root.path()}).status().code(), Code::unavailable);
}

TEST_F(Claims, OfRivalsForTheSameCardsExactlyOneGetsThem) {
  std::deque<Child> rivals;
  for (int count = 0; count < 4; ++count) rivals.emplace_back(claimant({"--card", "GPU-aa,GPU-bb"}));
  std::vector<std::string> said;
  for (const Child& rival : rivals) said.push_back(rival.read_until());
  EXPECT_EQ(std::ranges::count(said, "GPU-bb,GPU-aa"), 1);
}

TEST_F(Claims, AForkedChildThatDropsAnInheritedClaimKeepsItsOwn) {
  const share::Card wanted = census().card("GPU-bb").value();
  const share::ClaimOptions patiently{.folder = root.path(), .wait = std::chrono::seconds(200)};
  share::Claim held = claim(wanted, patiently).value();
  const pid_t child = fork();
  if (child == 0) {
    held = claim(wanted, patiently).value();
    _exit(run_to_end(with_stand_in(SLUICE_DOCTOR, {"--card", "GPU-bb", "--claim", "--claim-folder",
                                                   root.path(), "--", "true"}))
              .status);
  }
  held.lock.reset();
  int status = 0;
  ASSERT_EQ(waitpid(child, &status, 0), child);
  EXPECT_EQ(WEXITSTATUS(status), 1) << "a rival is refused";
}

TEST_F(Doctor, PrintsATableOrJson) {
  const Ran table = doctor({});
  EXPECT_EQ(table.status, 0);
  EXPECT_THAT(table.said,
              AllOf(HasSubstr("11737 MiB used, 550 MiB free, of 12287 MiB (from nvml)"),
                    HasSubstr("unexplained 737 MiB"), HasSubstr("(owner unknown)"), HasSubstr("NUMA node")));
  set_cards({card("GPU-\"\x1b[2J", 2, 1)});
  EXPECT_EQ(Json::parse(doctor({"--json"}).said).at("cards").at(0).at("uuid"), "GPU-\"\x1b[2J");
  EXPECT_THAT(doctor({}).said, Not(HasSubstr("\x1b")));
}

TEST_F(Doctor, RequireFreeFailsWithTheFreeMibAndTheHolders) {
  const Ran full = doctor({"--require-free", "1GiB"});
  EXPECT_EQ(full.status, 1);
  EXPECT_THAT(
      full.said,
      HasSubstr("has 550 MiB free of 12287 MiB, and 1024 MiB are required: an unknown owner (the driver's "
                "process 4000000) holds 11000 MiB; 737 MiB are used by no process"));
  EXPECT_EQ(doctor({"--require-free", "550MiB"}).status, 0);
  EXPECT_EQ(doctor({"--require-free", "1GiB", "--card", "GPU-bb"}).status, 0);
  EXPECT_EQ(run_to_end(claimant({"--require-free", "1TiB"})).status, 1);
  set_cards({});
  EXPECT_EQ(doctor({"--require-free", "0"}).status, 1);
}

TEST_F(Doctor, ACommandRunsWithNoShellAndGivesItsStatus) {
  const auto under_claim = [&](std::vector<std::string> command) {
    command.insert(command.begin(), {"--claim", "--claim-folder", root.path(), "--"});
    return doctor(command);
  };
  EXPECT_EQ(under_claim({"printf", "%s|", "$HOME; a", "--json", "[a,b]", ""}).said,
            "$HOME; a|--json|[a,b]||");
  EXPECT_EQ(under_claim({"sh", "-c", "exit 7"}).status, 7);
  EXPECT_EQ(under_claim({root / "missing"}).status, 127);
}

TEST_F(Doctor, WarnsOfSizesThatMayNotMeanWhatWasIntended) {
  const Ran bare = doctor({"--require-free", "11000"});
  EXPECT_EQ(bare.status, 0);
  EXPECT_THAT(bare.said,
              HasSubstr("--require-free: 11000 is taken as bytes, but 11000 MiB was probably meant"));
  EXPECT_THAT(doctor({"--require-free", "8 GB"}).said, HasSubstr("'8 GB' is decimal, which is 7629.4 MiB"));
  EXPECT_THAT(doctor({"--\x1b[2J"}).said, AllOf(HasSubstr("\\x1b[2J"), Not(HasSubstr("\x1b"))));
}

TEST_F(Doctor, EstimatesATracesPeakWithNoCard) {
  set_cards({});
  root.write("job.trace",
             "data A 4M\ndata T 8M temp\ndata B 6M\ndata Unused 1M\n"
             "task make r:A w:T size=2M:T\ntask other rw:B scratch=1M\ntask use r:T rw:A");
  const Json figures = Json::parse(doctor({"--estimate", root / "job.trace", "--json"}).said);
  EXPECT_EQ(figures.at("least_pool_bytes"), 7 * MiB);
  EXPECT_EQ(figures.at("peak_data_bytes"), 13 * MiB) << "A, what is left of T, B and the scratch";
  EXPECT_EQ(figures.at("device_bytes"), 14 * MiB);
  EXPECT_EQ(figures.at("home_bytes"), 11 * MiB);
  EXPECT_THAT(doctor({"--estimate", root / "job.trace"}).said, HasSubstr("13 MiB  are alive at once"));
  const Ran tight = doctor({"--estimate", root / "job.trace", "--capacity", "6M"});
  EXPECT_EQ(tight.status, 2);
  EXPECT_THAT(tight.said, HasSubstr("7 MiB"));
}

TEST_F(Doctor, SaysWhenItCanSeeNoProcessesMemory) {
  const std::vector<std::string> flags = {"--watch", "--once", "--limit", "1G", "--limit", "abc=2G"};
  set_cards({card("GPU-aa", 12287, 550)});
  EXPECT_THAT(doctor(flags).said, HasSubstr("11737 MiB are in use and no process's memory can be seen"));
  set_cards({card("GPU-aa", 12287, 12000)});
  EXPECT_EQ(doctor(flags).said, "");
}

TEST_F(Doctor, WatchesOnceAndRefusesBadFlags) {
  const Ran breach = doctor({"--watch", "--once", "--json", "--limit", "10GiB"});
  EXPECT_EQ(breach.status, 1);
  EXPECT_EQ(Json::parse(breach.said).at("held_bytes"), 11000 * MiB);
  EXPECT_EQ(doctor({"--watch", "--once", "--limit", "95%"}).status, 0);
  const std::vector<std::vector<std::string>> bad = {{"--watch"},
                                                     {"--claim"},
                                                     {"--end-offenders"},
                                                     {"--card", "7"},
                                                     {"--require-free", "1XB"},
                                                     {"--watch", "--limit", "101%"},
                                                     {"--watch", "--limit", "1G", "--limit", "2G"},
                                                     {"--watch", "--limit", "=1G"},
                                                     {"--card", "GPU-aa,GPU-a"},
                                                     {"--claim", "--count", "3", "--", "true"},
                                                     {"--claim", "--wait", "soon", "--", "true"},
                                                     {"--watch", "--limit", "1", "--interval", "0"}};
  for (const auto& flags : bad) EXPECT_EQ(doctor(flags).status, 2) << flags.back();
}

}  // namespace
}  // namespace sluice::test
