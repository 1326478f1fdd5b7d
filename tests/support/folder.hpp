#pragma once

#include <cstdlib>
#include <filesystem>
#include <fstream>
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

 private:
  [[nodiscard]] std::filesystem::path made_way_for(const std::string& name) const {
    std::filesystem::create_directories((path_ / name).parent_path());
    std::filesystem::remove(path_ / name);
    return path_ / name;
  }

  std::filesystem::path path_;
};

}  // namespace sluice::test
