#include "sluice/error.hpp"

namespace sluice {

Error::Error(Code code, const std::string& message) : Error(code, message, Subject{}) {}

Error::Error(Code code, const std::string& message, Subject subject)
    : std::runtime_error(message),
      code_(code),
      subject_(std::make_shared<const Subject>(std::move(subject))) {}

std::string_view to_string(Code code) noexcept {
  // clang-format off
  switch (code) {
    case Code::ok: return "ok";
    case Code::invalid_argument: return "invalid_argument";
    case Code::conflict: return "conflict";
    case Code::too_large: return "too_large";
    case Code::no_value: return "no_value";
    case Code::poisoned: return "poisoned";
    case Code::data_lost: return "data_lost";
    case Code::device_lost: return "device_lost";
    case Code::task_failed: return "task_failed";
    case Code::transfer_failed: return "transfer_failed";
    case Code::out_of_device_memory: return "out_of_device_memory";
    case Code::out_of_host_memory: return "out_of_host_memory";
    case Code::busy: return "busy";
    case Code::cancelled: return "cancelled";
    case Code::timed_out: return "timed_out";
    case Code::would_block: return "would_block";
    case Code::unavailable: return "unavailable";
    case Code::stalled: return "stalled";
    case Code::skipped: return "skipped";
    case Code::back_off: return "back_off";
    case Code::disk_full: return "disk_full";
    case Code::io_error: return "io_error";
  }
  // clang-format on
  return "unknown";
}

}  // namespace sluice
