// Only children that a test started are ever listed with their real ids.
#include <future>

#include "doctor/limits.hpp"
#include "share/machine.hpp"

namespace sluice::test {
namespace {

using share::Breach;
using share::Limit;
using share::Watcher;

class Watching : public Machine {
 protected:
  void hold(const std::vector<std::pair<std::int64_t, std::int64_t>>& all) {
    set_cards({card("GPU-aa", 100, 0, {{"compute", processes(all)}})});
  }

  Watcher& watch(const Limit& limit, std::chrono::milliseconds grace = {}) {
    return watcher.emplace(
        census(), std::vector{limit}, [this](const Breach& breach) { heard.push_back(breach); },
        share::WatcherOptions{.interval = std::nullopt, .grace = grace});
  }

  std::vector<Breach> heard;
  std::optional<Watcher> watcher;
};

TEST_F(Watching, ABreachIsReportedWhenItBeginsAndAgainIfItComesBack) {
  watch({.bytes = 10 * MiB});
  for (const int mib : {10, 11, 12, -1, 13}) {
    hold({{7, mib}});
    EXPECT_EQ(watcher->look(), mib > 10 ? 1 : 0);
  }
  ASSERT_EQ(heard.size(), 2);
  EXPECT_THAT(heard[0].message, HasSubstr("holds 11 MiB on card GPU-aa, over its limit of 10 MiB"));
  EXPECT_EQ(heard[1].held_bytes, 13 * MiB);
}

TEST_F(Watching, AContainersProcessesAreAddedUpAgainstAShareOfTheCard) {
  add_process(7, "a", "/dev/nvidia0", 'a');
  add_process(8, "a", "/dev/nvidia0", 'a');
  add_process(9, "b", "/dev/nvidia0", 'b');
  add_process(10, "in none");
  hold({{7, 12}, {8, 14}, {9, 25}, {10, 40}});
  EXPECT_EQ(watch({.per = Limit::Per::container, .share = 0.25}).look(), 1);
  EXPECT_EQ(heard.at(0).container, std::string(64, 'a'));
  EXPECT_EQ(heard[0].held_bytes, 26 * MiB);
  EXPECT_EQ(watch({.share = 0.1, .container = "bb"}).look(), 1);
  EXPECT_EQ(watch({.share = 0.1, .card = "GPU-other"}).look(), 0);
}

TEST_F(Watching, ContainersAndPodsAreNamedWhereTheControlGroupShowsThem) {
  const std::string id(64, 'c');
  const std::string uid = "12345678-aaaa-bbbb-cccc-1234567890ab";
  const std::vector<std::array<std::string, 3>> cases = {
      {"0::/kubepods/burstable/pod" + uid + "/" + id, id, uid},
      {"0::/kubepods.slice/kubepods-pod12345678_aaaa_bbbb_cccc_1234567890ab.slice/cri-containerd-" + id +
           ".scope",
       id, uid},
      {"0::/machine.slice/libpod-" + id + ".scope/container", id, ""},
      {"0::/lxc.payload.a-rather-long-name/system.slice/job.service", "a-rather-long-name", ""},
      {"5:memory:/lxc/web\n0::/", "web", ""},
      {"0::/machine.slice/machine-my\\x2dbox.scope/payload", "my-box", ""},
      {"0::/machine.slice/systemd-nspawn@box.service/payload", "box", ""},
      {"0::/user.slice/podcast.service", "", ""}};
  add_process(7, "job");
  hold({{7, 12}});
  for (const auto& [group, container, pod] : cases) {
    root.write("proc/7/cgroup", group + "\n");
    const share::Process process = only_card().processes.at(0);
    EXPECT_EQ(process.container, container) << group;
    EXPECT_EQ(process.pod, pod) << group;
  }
  root.write("proc/7/cgroup", cases[0][0]);
  EXPECT_THAT(describe_holders(only_card()), HasSubstr("in container cccccccccccc of pod " + uid));
}

TEST_F(Watching, EachContainerOrPodCanHaveALimitOfItsOwn) {
  const std::string pod = "0::/kubepods/pod12345678-aaaa-bbbb-cccc-1234567890ab/";
  const std::vector<std::string> groups = {"0::/docker/" + std::string(64, 'a'), "0::/lxc.payload.web",
                                           "0::/lxc.payload.web2", pod + std::string(64, 'b'),
                                           pod + std::string(64, 'c')};
  for (std::size_t pid = 0; pid < groups.size(); ++pid) {
    add_process(static_cast<int>(pid) + 10, "job");
    root.write(fmt::format("proc/{}/cgroup", pid + 10), groups[pid]);
  }
  hold({{10, 30}, {11, 6}, {12, 7}, {13, 15}, {14, 14}});
  std::vector<Limit> limits;
  tools::Warnings warnings;
  for (const char* text : {"10%", "aaa=30M", "web = 5M", "pod:1234=28%"}) {
    limits.push_back(doctor::parse_limit(text, warnings));
  }
  std::vector<std::string> said;
  Watcher(census(), limits, [&](const Breach& breach) { said.push_back(breach.message); },
          {.interval = std::nullopt})
      .look();
  EXPECT_THAT(said, ElementsAre(HasSubstr("container web holds 6 MiB"),
                                HasSubstr("pod 12345678-aaaa-bbbb-cccc-1234567890ab holds 29 MiB")));
}

TEST_F(Watching, ItSaysOnceThatItCannotSeeWhoHoldsACard) {
  std::vector<std::string> said;
  Watcher blind(
      census(), {{.per = Limit::Per::container, .bytes = MiB}}, [](const Breach&) {},
      {.interval = std::nullopt, .on_blindness = [&](const std::string& why) { said.push_back(why); }});
  add_process(8, "seen");
  for (const auto& [pid, mib] : std::vector<std::pair<int, int>>{{8, -1}, {8, -1}, {8, 5}, {7, 5}}) {
    hold({{pid, mib}});
    blind.look();
  }
  EXPECT_THAT(said,
              ElementsAre(HasSubstr("no process's memory can be seen"), HasSubstr("no process's container")));
}

TEST_F(Watching, AnOffenderIsEndedOnlyWhenThatIsAskedFor) {
  Child spared({"cat"});
  add_child(spared);
  hold({{spared.pid(), 50}});
  watch({.bytes = MiB}).look();
  EXPECT_EQ(heard.at(0).signal, 0);
  EXPECT_EQ(spared.end(SIGKILL), -SIGKILL);
}

TEST_F(Watching, AContainerLosesItsLargestProcessAndNoMore) {
  Child large({"cat"});
  Child small({"cat"});
  add_child(large, "/dev/nvidia0", 'a');
  add_child(small, "/dev/nvidia0", 'a');
  hold({{small.pid(), 20}, {large.pid(), 30}});
  watch({.per = Limit::Per::container, .bytes = 25 * MiB, .ends_offender = true}, std::chrono::hours(1))
      .look();
  watcher->look();
  EXPECT_EQ(large.wait(), -SIGTERM);
  EXPECT_EQ(heard.size(), 1);
  EXPECT_EQ(small.end(SIGKILL), -SIGKILL);
}

TEST_F(Watching, OneThatIgnoresTheRequestIsKilledAfterTheGrace) {
  Child stubborn({"sh", "-c", "trap '' TERM; echo ready; read line"});
  ASSERT_EQ(stubborn.read_until(), "ready");
  add_child(stubborn);
  hold({{stubborn.pid(), 50}});
  watch({.bytes = MiB, .ends_offender = true}).look();
  watcher->look();
  EXPECT_EQ(stubborn.wait(), -SIGKILL);
  EXPECT_THAT((std::array{heard.at(0).signal, heard.at(1).signal}), ElementsAre(SIGTERM, SIGKILL));
}

TEST_F(Watching, NoSignalIsSentOnTheStrengthOfAnIdAlone) {
  Child unrelated({"cat"});
  hold({{unrelated.pid(), 50}});
  const auto excuse = [&] {
    watch({.bytes = MiB, .ends_offender = true}).look();
    return heard.back().message;
  };
  add_child(unrelated, "/dev/null");
  EXPECT_THAT(excuse(), HasSubstr("not confirmed"));
  add_process(unrelated.pid(), "an earlier process with this id");
  EXPECT_THAT(excuse(), HasSubstr("now belongs to another process"));
  add_child(unrelated);
  enter_container();
  EXPECT_THAT(excuse(), HasSubstr("not confirmed"));
  EXPECT_EQ(unrelated.end(SIGKILL), -SIGKILL);
}

TEST_F(Watching, ItsThreadNoticesALaterBreach) {
  std::promise<void> first;
  std::promise<std::size_t> later;
  hold({{7, 2}});
  const auto note = [&](const Breach& breach) {
    if (breach.held_bytes == 2 * MiB) return first.set_value();
    later.set_value(breach.held_bytes);
  };
  const Watcher running(census(), {{.bytes = MiB}}, note, {.interval = std::chrono::milliseconds(1)});
  first.get_future().wait();
  hold({{8, 3}});
  EXPECT_EQ(later.get_future().get(), 3 * MiB);
}

TEST_F(Watching, ALimitThatMakesNoSenseIsRefused) {
  EXPECT_THAT(thrown_by([&] { watch({}); }).message(), HasSubstr("bytes or a share"));
  EXPECT_THAT(thrown_by([&] { watch({.share = 50}); }).message(), HasSubstr("from 0 to 1"));
}

}  // namespace
}  // namespace sluice::test
