#include "support/failure.hpp"

#include <fmt/format.h>

#include <array>
#include <cstddef>

namespace sluice::detail {

const Status& bare_failure(Code code) {
  using Failures = std::array<Status, static_cast<std::size_t>(Code::io_error) + 1>;
  static const Failures failures = [] {
    Failures all;
    for (std::size_t index = 1; index < all.size(); ++index) {
      const auto each = static_cast<Code>(index);
      all[index] = Error(each, each == Code::out_of_host_memory
                                   ? "the system refused host memory"
                                   : fmt::format("{}, with no host memory to say more", to_string(each)));
    }
    return all;
  }();
  const auto index = static_cast<std::size_t>(code);
  return failures[index > 0 && index < failures.size() ? index : static_cast<std::size_t>(Code::unavailable)];
}

}  // namespace sluice::detail
