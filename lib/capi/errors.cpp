#include <optional>

#include "capi/boundary.hpp"
#include "support/exception_text.hpp"
#include "support/failure.hpp"

namespace sluice::capi {
namespace {

static_assert(SLUICE_IO_ERROR == static_cast<int>(Code::io_error));

thread_local std::optional<Error> last_error;

const Error& unwrap(const sluice_error* error) noexcept { return *reinterpret_cast<const Error*>(error); }

}  // namespace

sluice_code note_exception() noexcept {
  try {
    try {
      throw;
    } catch (const Error& error) {
      last_error = error;
    } catch (const std::bad_alloc&) {
      last_error = detail::bare_failure(Code::out_of_host_memory).error();
    } catch (...) {
      last_error.emplace(Code::unavailable, detail::exception_text());
    }
    return static_cast<sluice_code>(last_error->code());
  } catch (...) {
    return SLUICE_OUT_OF_HOST_MEMORY;  // There was none even for the message.
  }
}

}  // namespace sluice::capi

using namespace sluice;
using namespace sluice::capi;

const char* sluice_version() { return SLUICE_VERSION; }

const char* sluice_code_name(sluice_code code) {
  return to_string(static_cast<Code>(code < 0 ? UINT8_MAX : std::min(code, UINT8_MAX))).data();  // A literal.
}

const sluice_error* sluice_last_error() {
  return last_error ? reinterpret_cast<const sluice_error*>(&*last_error) : nullptr;
}

sluice_code sluice_error_code(const sluice_error* error) {
  return error ? static_cast<sluice_code>(unwrap(error).code()) : SLUICE_OK;
}
const char* sluice_error_message(const sluice_error* error) { return error ? unwrap(error).what() : "ok"; }
const char* sluice_error_task(const sluice_error* error) { return error ? unwrap(error).task().c_str() : ""; }
const char* sluice_error_datum(const sluice_error* error) {
  return error ? unwrap(error).datum().c_str() : "";
}

sluice_code sluice_error_shortage(const sluice_error* error, sluice_shortage* shortage) {
  return guarded([&] {
    const Shortage figures = error ? unwrap(error).shortage() : Shortage{};
    write_struct(shortage, {0, figures.needed_bytes, figures.capacity_bytes, figures.free_bytes,
                            figures.largest_hole_bytes, figures.holders.size()});
  });
}

const char* sluice_error_holder(const sluice_error* error, size_t index, size_t* bytes) {
  if (!error || index >= unwrap(error).shortage().holders.size()) return nullptr;
  const Holder& holder = unwrap(error).shortage().holders[index];
  if (bytes) *bytes = holder.bytes;
  return holder.task.c_str();
}

void sluice_set_bug_handler(void (*handler)(const char*)) { sluice::set_bug_handler(handler); }
