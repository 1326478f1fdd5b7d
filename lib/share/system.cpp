#include "share/system.hpp"

#include <pwd.h>
#include <sys/syscall.h>

#include <algorithm>
#include <array>
#include <fstream>
#include <sstream>

#include "share/control_groups.hpp"
#include "share/descriptor.hpp"
#include "sluice/data.hpp"

// Headers from before Linux 5.3 lack these, and yet the kernel that runs the program may have them.
#ifndef SYS_pidfd_send_signal
#define SYS_pidfd_send_signal 424  // NOLINT(readability-identifier-naming)
#endif
#ifndef SYS_pidfd_open
#define SYS_pidfd_open 434  // NOLINT(readability-identifier-naming)
#endif

namespace sluice::share::detail {
namespace {

namespace fs = std::filesystem;

// Empty if it cannot be read, as when its process has just ended.
std::string read_start(const fs::path& path, std::size_t most_bytes = 16 * KiB) {
  std::string text(most_bytes, '\0');
  std::ifstream file(path, std::ios::binary);
  file.read(text.data(), static_cast<std::streamsize>(text.size()));
  text.resize(static_cast<std::size_t>(file.gcount()));
  return text;
}

// The number after `key`, at the start of a line.
std::optional<std::size_t> number_after(const std::string& text, const std::string& key) {
  const std::size_t at = ("\n" + text).find("\n" + key);
  std::size_t number = 0;
  if (at == std::string::npos || !(std::istringstream(text.substr(at + key.size())) >> number)) {
    return std::nullopt;
  }
  return number;
}

// The command's name comes first, and may hold anything, so the fields are counted from its closing bracket.
std::optional<std::uint64_t> start_ticks(const fs::path& folder) {
  constexpr int fields_between = 19;
  const std::string stat = read_start(folder / "stat");
  std::istringstream fields(stat.substr(stat.rfind(')') + 1));
  std::string skipped;
  for (int field = 0; field < fields_between; ++field) fields >> skipped;
  std::uint64_t ticks = 0;
  return fields >> ticks ? std::optional(ticks) : std::nullopt;
}

// Empty if its files cannot be seen, as with another user's process.
std::optional<bool> has_gpu_open(const fs::path& folder) {
  std::error_code error;
  for (fs::directory_iterator file(folder / "fd", error); !error && file != fs::directory_iterator();
       file.increment(error)) {
    std::error_code closed;
    const std::string target = fs::read_symlink(file->path(), closed);
    if (target.starts_with("/dev/nvidia") || target == "/dev/dxg") return true;
  }
  return error ? std::nullopt : std::optional(false);
}

// The kernel gives its first PID namespace a fixed number.
bool sees_host_pids(const fs::path& root) {
  std::error_code error;
  return fs::read_symlink(root / "proc/self/ns/pid", error) == "pid:[4026531836]";
}

std::string user_name(std::size_t uid) {
  passwd entry{};
  passwd* found = nullptr;
  std::array<char, 4 * KiB> buffer{};
  getpwuid_r(static_cast<uid_t>(uid), &entry, buffer.data(), buffer.size(), &found);
  return found ? found->pw_name : std::to_string(uid);
}

// What is left under the tightest limit on this process's control group and those above it, in either
// version.
std::size_t group_room_bytes(const fs::path& root) {
  std::size_t room_bytes = SIZE_MAX;
  std::istringstream lines(read_start(root / "proc/self/cgroup"));
  for (std::string line; std::getline(lines, line);) {
    const bool is_v2 = line.starts_with("0::/");
    if (!is_v2 && line.find(":memory:/") == std::string::npos) continue;
    const fs::path mount = root / (is_v2 ? "sys/fs/cgroup" : "sys/fs/cgroup/memory");
    for (fs::path group = line.substr(line.find(":/") + 1);; group = group.parent_path()) {
      const fs::path folder = mount / group.relative_path();
      const auto limit =
          number_after(read_start(folder / (is_v2 ? "memory.max" : "memory.limit_in_bytes")), "");
      const std::string stat = read_start(folder / "memory.stat");
      const std::size_t anonymous = number_after(stat, is_v2 ? "anon " : "total_rss ").value_or(0);
      if (limit) room_bytes = std::min(room_bytes, *limit - std::min(*limit, anonymous));
      if (!group.has_relative_path()) break;
    }
  }
  return room_bytes;
}

}  // namespace

void identify(const fs::path& root, Process& process) {
  const fs::path folder = root / "proc" / std::to_string(process.pid);
  const std::optional<std::uint64_t> started = start_ticks(folder);
  const std::optional<bool> uses_gpu = has_gpu_open(folder);
  const bool same_ids = sees_host_pids(root);
  if (!started || !uses_gpu.value_or(same_ids)) return;

  Process known = process;
  known.identity = uses_gpu && same_ids ? Identity::confirmed : Identity::likely;
  known.start_ticks = *started;
  if (const auto uid = number_after(read_start(folder / "status"), "Uid:")) known.user = user_name(*uid);
  known.command = read_start(folder / "cmdline", KiB);
  while (known.command.ends_with('\0')) known.command.pop_back();
  std::ranges::replace(known.command, '\0', ' ');
  Whereabouts where = whereabouts_in(read_start(folder / "cgroup"));
  known.container = std::move(where.container);
  known.pod = std::move(where.pod);
  if (start_ticks(folder) == started) {
    process = std::move(known);  // Otherwise the id has changed hands meanwhile.
  }
}

// The descriptor stays with its process, so the id cannot change hands between the check and the signal.
Status signal_process(const Process& process, int signal) {
  const auto refusal = [](const std::string& why) { return Error(Code::unavailable, why); };
  if (process.identity != Identity::confirmed) return refusal("its identity is not confirmed");
  if (process.pid == 1 || process.pid == static_cast<std::uint32_t>(getpid())) {
    return refusal("it is this process, or init");
  }
  const Descriptor handle(static_cast<int>(syscall(SYS_pidfd_open, process.pid, 0)));
  if (!handle) return refusal(errno_text());
  if (start_ticks("/proc/" + std::to_string(process.pid)) != process.start_ticks) {
    return refusal("its id now belongs to another process");
  }
  if (syscall(SYS_pidfd_send_signal, handle.get(), signal, nullptr, 0) != 0) return refusal(errno_text());
  return {};
}

std::optional<HostMemory> host_memory(const fs::path& root) {
  const std::string info = read_start(root / "proc/meminfo");
  const std::optional<std::size_t> total = number_after(info, "MemTotal:");
  const std::optional<std::size_t> available = number_after(info, "MemAvailable:");
  if (!total || !available) return std::nullopt;
  return HostMemory{*total * KiB, std::min(*available * KiB, group_room_bytes(root))};
}

std::optional<int> numa_node(const fs::path& root, const std::string& pci_bus_id) {
  int node = -1;
  const bool known =
      static_cast<bool>(std::ifstream(root / "sys/bus/pci/devices" / pci_bus_id / "numa_node") >> node);
  return known && node >= 0 ? std::optional(node) : std::nullopt;
}

}  // namespace sluice::share::detail
