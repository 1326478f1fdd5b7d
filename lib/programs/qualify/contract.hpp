// What every back end must do, by itself and under a context. The test suite runs these checks too.
#pragma once

#include <span>
#include <string_view>

#include "common/hardware.hpp"

namespace sluice::qualify {

struct Check {
  std::string_view name;
  // Throws Error if it fails. Every device that it opens is the first card, so that one is enough.
  void (*run)(tools::Hardware& hardware);
};

std::span<const Check> backend_checks();
std::span<const Check> context_checks();

inline void expect(bool holds, const std::string& otherwise) {
  if (!holds) throw Error(Code::task_failed, otherwise);
}

}  // namespace sluice::qualify
