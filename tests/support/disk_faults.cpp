#include "support/disk_faults.hpp"

#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <utility>

namespace sluice::test {

DiskFault disk_reads;
DiskFault disk_writes;
DiskFault late_disk_writes;

namespace {

bool strikes(DiskFault& fault) noexcept {
  std::size_t left = fault.count;
  while (left > 0 && !fault.count.compare_exchange_weak(left, left - 1)) {
  }
  return left > 0;
}

ssize_t move_bytes(DiskFault& fault, long call, int descriptor, void* bytes, std::size_t size, off_t offset) {
  thread_local bool has_come_short = false;
  if (std::exchange(has_come_short, false)) return 0;
  if (!strikes(fault)) return syscall(call, descriptor, bytes, size, offset);
  const int error = fault.error;
  const ssize_t half = syscall(call, descriptor, bytes,
                               error == DiskFault::comes_in_halves ? (size + 1) / 2 : size / 2, offset);
  has_come_short = error == DiskFault::comes_short && half > 0;
  if (error < 0) return half;
  errno = error;
  return -1;
}

}  // namespace
}  // namespace sluice::test

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the C library's are reserved.
extern "C" {

[[gnu::visibility("default")]] ssize_t pread(int descriptor, void* to, std::size_t size, off_t offset) {
  return sluice::test::move_bytes(sluice::test::disk_reads, SYS_pread64, descriptor, to, size, offset);
}

[[gnu::visibility("default")]] ssize_t pwrite(int descriptor, const void* from, std::size_t size,
                                              off_t offset) {
  return sluice::test::move_bytes(sluice::test::disk_writes, SYS_pwrite64, descriptor,
                                  const_cast<void*>(from), size, offset);
}

[[gnu::visibility("default")]] int sync_file_range(int /*descriptor*/, off64_t /*offset*/, off64_t /*size*/,
                                                   unsigned /*flags*/) {
  if (!sluice::test::strikes(sluice::test::late_disk_writes)) return 0;
  errno = sluice::test::late_disk_writes.error;
  return -1;
}
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
