// Makes reads and writes of files fail. A program that uses it has its own pread, pwrite and sync_file_range.
#pragma once

#include <atomic>
#include <cstddef>
#include <initializer_list>

namespace sluice::test {

struct DiskFault {
  // As an error: the call moves half of its bytes, and the next one none.
  static constexpr int comes_short = -1;
  // As an error: the call only moves half of its bytes.
  static constexpr int comes_in_halves = -2;

  // The next `times` calls fail with `with`, which is an errno or one of the above. They tear what they
  // write.
  void arm(int with, std::size_t times = 1) noexcept {
    error = with;
    count = times;
  }

  std::atomic<int> error = 0;
  std::atomic<std::size_t> count = 0;
};

extern DiskFault disk_reads;
extern DiskFault disk_writes;
// Of writes that the kernel had accepted. They are reported after a read.
extern DiskFault late_disk_writes;

inline void disarm_disk() noexcept {
  for (DiskFault* fault : {&disk_reads, &disk_writes, &late_disk_writes}) fault->arm(0, 0);
}

}  // namespace sluice::test
