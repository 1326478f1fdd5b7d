// Reporting a failure when there may be no memory to describe it.
#pragma once

#include <new>
#include <string>

#include "sluice/error.hpp"

namespace sluice::detail {

// An error with this code and no details. Only the first call allocates, so a context makes that at its
// start.
const Status& bare_failure(Code code);

// What `describe` gives, which is an Error with this code, or else the bare one.
template <class Describe>
Status failure(Code code, Describe describe) noexcept {
  try {
    return describe();
  } catch (const std::bad_alloc&) {
    return bare_failure(code);
  }
}

// What `describe` gives, or else an empty string.
template <class Describe>
std::string text_or_nothing(Describe describe) noexcept {
  try {
    return describe();
  } catch (const std::bad_alloc&) {
    return {};
  }
}

}  // namespace sluice::detail
