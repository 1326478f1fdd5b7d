#pragma once

#include <exception>
#include <string>

namespace sluice::detail {

// What the exception that is being handled says.
inline std::string exception_text() {
  try {
    throw;
  } catch (const std::exception& error) {
    return error.what();
  } catch (...) {
    return "an exception that is not a std::exception";
  }
}

}  // namespace sluice::detail
