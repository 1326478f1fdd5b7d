#include "memory/file.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <system_error>

#include "support/failure.hpp"

namespace sluice::detail {
namespace {

Code code_of_errno(int error) noexcept {
  return error == ENOSPC || error == EDQUOT || error == EFBIG ? Code::disk_full : Code::io_error;
}

Error cannot_open(const std::string& description, int error) {
  return {code_of_errno(error),
          fmt::format("{} cannot be opened: {}", description, std::generic_category().message(error))};
}

void check_path(const std::string& path) {
  if (path.find('\0') != std::string::npos) throw Error(Code::invalid_argument, "the path has a zero byte");
}

// Network and cluster file systems have no O_TMPFILE. There the file has a name only while it is empty.
int open_unnamed(const std::string& folder) {
  const int descriptor = open(folder.c_str(), O_TMPFILE | O_EXCL | O_RDWR | O_CLOEXEC, S_IRUSR | S_IWUSR);
  if (descriptor >= 0 || errno != EOPNOTSUPP) return descriptor;
  std::string path = folder + "/sluice-XXXXXX";
  const int named = mkostemp(path.data(), O_CLOEXEC);
  if (named >= 0) unlink(path.c_str());
  return named;
}

// Writing past the limit would raise SIGXFSZ, which ends the process.
bool exceeds_size_limit(std::uint64_t end) noexcept {
  rlimit limit{};
  return getrlimit(RLIMIT_FSIZE, &limit) == 0 && end > limit.rlim_cur;
}

}  // namespace

// Without O_NONBLOCK, opening a pipe would wait for its other end. It means nothing to a regular file.
File::File(const std::string& path, FileAccess access, DiskTraffic& traffic)
    : traffic_(traffic), description_(fmt::format("the file '{}'", path)) {
  check_path(path);
  descriptor_ =
      open(path.c_str(), (access == FileAccess::read_only ? O_RDONLY : O_RDWR) | O_CLOEXEC | O_NONBLOCK);
  if (descriptor_ < 0) throw cannot_open(description_, errno);
  struct stat facts = {};
  if (fstat(descriptor_, &facts) != 0 || !S_ISREG(facts.st_mode)) {
    close(descriptor_);
    throw Error(Code::invalid_argument, fmt::format("'{}' is not a regular file", path));
  }
  identity_ = {facts.st_dev, facts.st_ino};
  size_bytes_ = static_cast<std::uint64_t>(facts.st_size);
}

File::File(const std::string& folder, DiskTraffic& traffic)
    : traffic_(traffic), description_(fmt::format("the spill file in spill_folder '{}'", folder)) {
  check_path(folder);
  descriptor_ = open_unnamed(folder);
  if (descriptor_ < 0) throw cannot_open(description_, errno);
}

File::~File() { close(descriptor_); }

// The kernel may fail to write what it has accepted, and a read then gives the older bytes. It reports that
// once, and for no particular range, so nothing in the file is trusted from then on.
Status File::read(std::uint64_t offset, void* to, std::size_t size_bytes) noexcept {
  Status outcome = move_all(Way::read, offset, size_bytes, [&](std::size_t done) {
    return pread(descriptor_, static_cast<std::byte*>(to) + done, size_bytes - done,
                 static_cast<off_t>(offset + done));
  });
  if (!outcome) return outcome;
  if (sync_file_range(descriptor_, static_cast<off_t>(offset), 1, SYNC_FILE_RANGE_WAIT_BEFORE) != 0 &&
      (errno == EIO || errno == ENOSPC)) {
    late_error_ = errno;
  }
  if (late_error_ != 0) return fail(Way::read, offset, size_bytes, 0, late_error_);
  traffic_.read_bytes += size_bytes;
  return {};
}

Status File::write(std::uint64_t offset, const void* from, std::size_t size_bytes) noexcept {
  if (late_error_ != 0) return fail(Way::write, offset, size_bytes, 0, late_error_);
  if (exceeds_size_limit(offset + size_bytes)) return fail(Way::write, offset, size_bytes, 0, EFBIG);
  const Status outcome = move_all(Way::write, offset, size_bytes, [&](std::size_t done) {
    return pwrite(descriptor_, static_cast<const std::byte*>(from) + done, size_bytes - done,
                  static_cast<off_t>(offset + done));
  });
  if (outcome) traffic_.written_bytes += size_bytes;
  return outcome;
}

template <class Move>
Status File::move_all(Way way, std::uint64_t offset, std::size_t size_bytes, Move move) noexcept {
  for (std::size_t done = 0; done < size_bytes && !traffic_.is_only_counted;) {
    const ssize_t moved = move(done);
    if (moved > 0) {
      done += static_cast<std::size_t>(moved);
    } else if (moved == 0 || errno != EINTR) {
      return fail(way, offset, size_bytes, done, moved == 0 ? 0 : errno);
    }
  }
  return {};
}

// With no `error`, the transfer came short.
Status File::fail(Way way, std::uint64_t offset, std::size_t size_bytes, std::size_t done_bytes,
                  int error) noexcept {
  ++traffic_.failures;
  const Code code = way == Way::read ? Code::io_error : code_of_errno(error);
  return failure(code, [&]() -> Error {
    const char* verb = way == Way::read ? "read" : "write";
    const std::string cause = error == 0 ? fmt::format("a short {} ended after {} bytes", verb, done_bytes)
                                         : std::generic_category().message(error);
    return {code,
            fmt::format("the {} of {} bytes at offset {} of {} failed: {}", verb, size_bytes, offset,
                        description_, cause),
            {.shortage = {.needed_bytes = code == Code::disk_full ? size_bytes : 0}}};
  });
}

}  // namespace sluice::detail
