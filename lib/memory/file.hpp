#pragma once

#include <sys/types.h>

#include <atomic>
#include <cstdint>
#include <string>
#include <utility>

#include "sluice/error.hpp"
#include "sluice/options.hpp"

namespace sluice::detail {

// What all the files of a context have moved.
struct DiskTraffic {
  std::atomic<std::uint64_t> read_bytes = 0;
  std::atomic<std::uint64_t> written_bytes = 0;
  std::atomic<std::uint64_t> failures = 0;
  std::atomic<bool> is_only_counted = false;  // A device is a model that holds no bytes.
};

// An open file. Thread-safe. Reading and writing block, so they are never done with a token held.
class File {
 public:
  using Identity = std::pair<dev_t, ino_t>;

  // These two throw Error. The second makes a file that has no name.
  File(const std::string& path, FileAccess access, DiskTraffic& traffic);
  File(const std::string& folder, DiskTraffic& traffic);
  File(const File&) = delete;
  File& operator=(const File&) = delete;
  ~File();

  // How messages refer to it.
  [[nodiscard]] const std::string& description() const noexcept { return description_; }
  // These two are as of when it was opened by its path.
  [[nodiscard]] Identity identity() const noexcept { return identity_; }
  [[nodiscard]] std::uint64_t size_bytes() const noexcept { return size_bytes_; }

  Status read(std::uint64_t offset, void* to, std::size_t size_bytes) noexcept;
  Status write(std::uint64_t offset, const void* from, std::size_t size_bytes) noexcept;

 private:
  enum class Way : bool { read, write };

  template <class Move>
  Status move_all(Way way, std::uint64_t offset, std::size_t size_bytes, Move move) noexcept;
  Status fail(Way way, std::uint64_t offset, std::size_t size_bytes, std::size_t done_bytes,
              int error) noexcept;

  DiskTraffic& traffic_;
  const std::string description_;
  int descriptor_ = -1;
  Identity identity_ = {};
  std::uint64_t size_bytes_ = 0;
  std::atomic<int> late_error_ = 0;  // Of a write that the kernel had accepted.
};

// Where a datum's bytes begin in a file.
struct FileSpot {
  File* file = nullptr;
  std::uint64_t offset = 0;
};

}  // namespace sluice::detail
