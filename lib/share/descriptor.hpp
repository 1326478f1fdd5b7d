#pragma once

#include <unistd.h>

#include <cerrno>
#include <string>
#include <system_error>

namespace sluice::share::detail {

inline std::string errno_text() { return std::generic_category().message(errno); }

// Owns a file descriptor, or the -1 of a call that failed.
class Descriptor {
 public:
  explicit Descriptor(int number) noexcept : number_(number) {}
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor() {
    if (number_ >= 0) close(number_);
  }

  explicit operator bool() const noexcept { return number_ >= 0; }
  // Leaves it open for good.
  void abandon() noexcept { number_ = -1; }
  [[nodiscard]] int get() const noexcept { return number_; }

 private:
  int number_;
};

}  // namespace sluice::share::detail
