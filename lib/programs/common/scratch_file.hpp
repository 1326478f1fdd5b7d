#pragma once

#include <fmt/format.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <span>
#include <string>
#include <system_error>

#include "sluice/error.hpp"

namespace sluice::tools {

// A file for a program's data, which is unlinked at once, so that it goes with the process. Throws Error.
class ScratchFile {
 public:
  explicit ScratchFile(const std::string& folder)
      : name_(folder + "/sluice-XXXXXX"), descriptor_(mkstemp(name_.data())) {
    if (descriptor_ < 0) fail("made");
    unlink(name_.c_str());
  }
  ScratchFile(const ScratchFile&) = delete;
  ScratchFile& operator=(const ScratchFile&) = delete;
  ~ScratchFile() { close(descriptor_); }

  // For Context::wrap_file().
  [[nodiscard]] std::string path() const { return fmt::format("/proc/self/fd/{}", descriptor_); }

  void write(std::uint64_t offset, std::span<const std::byte> bytes) const {
    while (!bytes.empty()) {
      advance(pwrite(descriptor_, bytes.data(), bytes.size(), static_cast<off_t>(offset)), offset, bytes,
              "written");
    }
  }
  void read(std::uint64_t offset, std::span<std::byte> bytes) const {
    while (!bytes.empty()) {
      advance(pread(descriptor_, bytes.data(), bytes.size(), static_cast<off_t>(offset)), offset, bytes,
              "read");
    }
  }

 private:
  template <class Bytes>
  void advance(ssize_t moved, std::uint64_t& offset, Bytes& left, const char* participle) const {
    if (moved <= 0) fail(participle);
    offset += static_cast<std::uint64_t>(moved);
    left = left.subspan(static_cast<std::size_t>(moved));
  }
  [[noreturn]] void fail(const char* participle) const {
    throw Error(Code::io_error, fmt::format("'{}' cannot be {}: {}", name_, participle,
                                            std::generic_category().message(errno)));
  }

  std::string name_;
  int descriptor_;
};

}  // namespace sluice::tools
