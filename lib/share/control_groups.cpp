#include "share/control_groups.hpp"

#include <algorithm>
#include <array>

namespace sluice::share::detail {
namespace {

constexpr const char* hex = "0123456789abcdef";
constexpr std::size_t id_digits = 64;

// Docker, containerd, CRI-O and Podman all put a container's id in its control group's path.
std::string container_id(const std::string& groups) {
  for (std::size_t begin = groups.find_first_of(hex); begin != std::string::npos;) {
    const std::size_t end = std::min(groups.find_first_not_of(hex, begin), groups.size());
    if (end - begin == id_digits) return groups.substr(begin, id_digits);
    begin = groups.find_first_of(hex, end);
  }
  return {};
}

// LXC and systemd-nspawn put its name there.
std::string container_name(const std::string& groups) {
  using Shape = std::pair<std::string_view, std::string_view>;
  for (const auto& [before, after] : std::array<Shape, 4>{{{"/lxc.payload.", ""},
                                                           {":/lxc/", ""},
                                                           {"/systemd-nspawn@", ".service"},
                                                           {"/machine.slice/machine-", ".scope"}}}) {
    const std::size_t at = groups.find(before);
    if (at == std::string::npos) continue;
    const std::size_t begin = at + before.size();
    std::string name = groups.substr(begin, groups.find_first_of("/\n", begin) - begin);
    if (!name.ends_with(after)) continue;
    name.resize(name.size() - after.size());
    // A hyphen means a level in systemd's names, so it escapes those that do not.
    for (std::size_t escape = 0; (escape = name.find("\\x2d")) != std::string::npos;) {
      name.replace(escape, 4, 1, '-');
    }
    return name;
  }
  return {};
}

// "/kubepods/burstable/podUID/", or under systemd "kubepods-burstable-podUID.slice" with "_" for each "-".
std::string pod_uid(const std::string& groups) {
  constexpr std::size_t least_digits = 32;
  for (std::size_t at = groups.find("kubepods"); (at = groups.find("pod", at)) != std::string::npos;) {
    at += std::string_view("pod").size();
    std::string uid = groups.substr(at, groups.find_first_not_of(std::string(hex) + "-_", at) - at);
    std::ranges::replace(uid, '_', '-');
    if (uid.size() >= least_digits) return uid;
  }
  return {};
}

}  // namespace

Whereabouts whereabouts_in(const std::string& groups) {
  const std::string id = container_id(groups);
  return {id.empty() ? container_name(groups) : id, pod_uid(groups)};
}

bool is_container_id(const std::string& container) {
  return container.size() == id_digits && container.find_first_not_of(hex) == std::string::npos;
}

}  // namespace sluice::share::detail
