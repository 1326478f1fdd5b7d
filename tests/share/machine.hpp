// A machine for a census to look at: the stand-in for NVML, a /proc and a /sys in a folder, and what CUDA
// would say.
#pragma once

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "share/probes.hpp"
#include "sluice/share.hpp"
#include "support/child.hpp"
#include "support/folder.hpp"
#include "support/rig.hpp"

namespace sluice::test {

using Json = nlohmann::json;
using testing::Not;

class Machine : public testing::Test {
 protected:
  Machine() {
    setenv("SLUICE_TEST_NVML", (root / "nvml.json").c_str(), 1);  // NOLINT(concurrency-mt-unsafe)
    set_cards({});
    root.link("proc/self/ns/pid", "pid:[4026531836]");
    probes.nvml_library = SLUICE_STAND_INS "/libnvidia-ml.so.1";
    probes.root = root.path();
  }

  static Json card(const std::string& uuid, std::size_t total_mib, std::size_t free_mib,
                   Json more = Json::object()) {
    more.update({{"uuid", uuid}, {"total", total_mib * MiB}, {"free", free_mib * MiB}});
    return more;
  }
  // As NVML lists them: an id and a size in MiB, or -1 for "not available".
  static Json processes(const std::vector<std::pair<std::int64_t, std::int64_t>>& all) {
    Json list = Json::array();
    for (const auto& [pid, mib] : all) {
      list.push_back({pid, mib < 0 ? mib : mib * static_cast<std::int64_t>(MiB)});
    }
    return list;
  }
  void set_cards(const std::vector<Json>& cards) { root.write("nvml.json", Json{{"cards", cards}}.dump()); }

  void enter_container() { root.link("proc/self/ns/pid", "pid:[4026532999]"); }

  // `file` is one that it has open. If that is empty, its files cannot be seen.
  void add_process(int pid, const std::string& command, const std::string& file = "/dev/nvidia0",
                   char container = 0) {
    const std::string folder = fmt::format("proc/{}/", pid);
    root.write(folder + "stat",
               fmt::format("{} (a) b) S 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 777 20", pid));
    root.write(folder + "status", "Name:\tx\nUid:\t0\t0\t0\t0\n");
    root.write(folder + "cmdline", command + '\0' + "--flag" + '\0');
    root.write(folder + "cgroup", container == 0
                                      ? "0::/user.slice\n"
                                      : "0::/system.slice/docker-" + std::string(64, container) + ".scope\n");
    if (!file.empty()) root.link(folder + "fd/3", file);
  }
  void add_child(const Child& child, const std::string& file = "/dev/nvidia0", char container = 0) {
    add_process(child.pid(), "child", file, container);
    root.link(fmt::format("proc/{}/stat", child.pid()), fmt::format("/proc/{}/stat", child.pid()));
  }

  [[nodiscard]] share::Census census() const { return share::Census(probes); }
  [[nodiscard]] share::Card only_card() const { return census().cards().at(0); }

  // A program's command line, with the stand-in where the real loading code looks, and no real card for CUDA.
  static std::vector<std::string> with_stand_in(const std::string& program,
                                                const std::vector<std::string>& arguments) {
    std::vector<std::string> command = {"env", "LD_LIBRARY_PATH=" SLUICE_STAND_INS, program};
    command.insert(command.end(), arguments.begin(), arguments.end());
    return command;
  }

  Folder root;
  share::detail::Probes probes;
};

}  // namespace sluice::test
