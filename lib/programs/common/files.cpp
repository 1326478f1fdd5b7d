#include "common/files.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <unistd.h>

#include <cstdio>
#include <memory>

#include "sluice/error.hpp"

namespace sluice::tools {
namespace {

void require(bool succeeded, const std::filesystem::path& path, const char* verb) {
  if (succeeded) return;
  throw Error(Code::invalid_argument, fmt::format("'{}' cannot be {}: {}", path.string(), verb,
                                                  std::generic_category().message(errno)));
}

using File = std::unique_ptr<FILE, int (*)(FILE*)>;

File open_file(const std::filesystem::path& path, const char* mode, const char* verb) {
  File file(std::fopen(path.c_str(), mode), std::fclose);
  require(file != nullptr, path, verb);
  return file;
}

}  // namespace

std::string read_file(const std::filesystem::path& path, std::size_t most_bytes) {
  const File file = open_file(path, "re", "read");
  std::string text(most_bytes + 1, '\0');
  text.resize(std::fread(text.data(), 1, text.size(), file.get()));
  require(std::ferror(file.get()) == 0, path, "read");
  if (text.size() > most_bytes) {
    throw Error(Code::invalid_argument,
                fmt::format("'{}' is longer than {} bytes", path.string(), most_bytes));
  }
  return text;
}

void replace_file(const std::filesystem::path& path, const std::string& text) {
  const std::filesystem::path draft = path.string() + ".new";
  const File file = open_file(draft, "we", "written");
  require(std::fwrite(text.data(), 1, text.size(), file.get()) == text.size() &&
              std::fflush(file.get()) == 0 && fsync(fileno(file.get())) == 0,
          draft, "written");
  require(std::rename(draft.c_str(), path.c_str()) == 0, path, "replaced");
  fsync(fileno(open_file(absolute(path).parent_path(), "re", "read").get()));
}

void check_replaceable(const std::filesystem::path& path) {
  const std::filesystem::path folder = absolute(path).parent_path();
  require(access((folder / ".").c_str(), R_OK | W_OK | X_OK) == 0, folder, "used as a folder to write in");
}

bool lock_for_good(const std::filesystem::path& path) {
  constexpr mode_t owner_only = 0600;
  const int file = open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, owner_only);
  require(file >= 0, path, "written");
  return flock(file, LOCK_EX | LOCK_NB) == 0;
}

}  // namespace sluice::tools
