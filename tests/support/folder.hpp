#pragma once

#include <sys/inotify.h>
#include <unistd.h>

#include <array>
#include <climits>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <stdexcept>
#include <string>

namespace sluice::test {

// A temporary folder.
class Folder {
 public:
  Folder() {
    std::string pattern = std::filesystem::temp_directory_path() / "sluice-test-XXXXXX";
    path_ = mkdtemp(pattern.data());
  }
  Folder(const Folder&) = delete;
  Folder& operator=(const Folder&) = delete;
  ~Folder() { std::filesystem::remove_all(path_); }

  [[nodiscard]] std::string path() const { return path_; }
  std::string operator/(const std::string& name) const { return path_ / name; }

  // A reader sees the old text or the new, and never a part.
  void write(const std::string& name, const std::string& text) const {
    std::ofstream(made_way_for(name + ".new")) << text;
    std::filesystem::rename(path_ / (name + ".new"), path_ / name);
  }

  void link(const std::string& name, const std::string& target) const {
    std::filesystem::create_symlink(target, made_way_for(name));
  }

  // Returns once files in it have been read this many more times, by any process.
  void await_readings(int count) const {
    const int watch = inotify_init1(IN_CLOEXEC);
    inotify_add_watch(watch, path_.c_str(), IN_CLOSE_NOWRITE);
    alignas(inotify_event) std::array<char, sizeof(inotify_event) + NAME_MAX + 1> events{};
    while (count > 0 && ::read(watch, events.data(), events.size()) > 0) --count;
    close(watch);
    if (count > 0) throw std::runtime_error("the folder cannot be watched");
  }

 private:
  [[nodiscard]] std::filesystem::path made_way_for(const std::string& name) const {
    std::filesystem::create_directories((path_ / name).parent_path());
    std::filesystem::remove(path_ / name);
    return path_ / name;
  }

  std::filesystem::path path_;
};

}  // namespace sluice::test
