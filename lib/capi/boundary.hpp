// What every C function does at the boundary: checks its pointers, reads and writes structs of any size, and
// turns exceptions into codes.
#pragma once

#include <algorithm>
#include <cstring>
#include <memory>
#include <span>
#include <string>
#include <type_traits>

#include "sluice/context.hpp"
#include "sluice/sluice.h"

// NOLINTBEGIN(readability-identifier-naming): C's names.
struct sluice_context : sluice::Context {
  using Context::Context;
};
struct sluice_data : sluice::Data {};
struct sluice_executor : sluice::Executor {};
struct sluice_backend : std::unique_ptr<sluice::Backend> {};
// NOLINTEND(readability-identifier-naming)

namespace sluice::capi {

// Makes the exception that is being handled this thread's last error. The other libraries call it too.
SLUICE_ABI sluice_code note_exception() noexcept;

// `action` fails by throwing, or by returning a Status.
template <class Action>
sluice_code guarded(Action action) noexcept {
  try {
    if constexpr (std::is_void_v<decltype(action())>) {
      action();
    } else {
      action().check();
    }
    return SLUICE_OK;
  } catch (...) {
    return note_exception();
  }
}

[[noreturn]] inline void refuse(const std::string& why) { throw Error(Code::invalid_argument, why); }

template <class T>
T& required(T* pointer, const char* name) {
  if (!pointer) refuse(std::string(name) + " is null");
  return *pointer;
}

template <class T>
std::span<T> array(T* first, std::size_t count, const char* name) {
  return {count > 0 ? &required(first, name) : nullptr, count};
}

template <class Struct>
std::size_t checked_size(const Struct& given) {
  constexpr std::size_t largest = 4096;
  if (given.struct_size < sizeof given.struct_size || given.struct_size > largest) {
    refuse("struct_size is " + std::to_string(given.struct_size) + ": set it to the struct's sizeof");
  }
  return given.struct_size;
}

// An older caller's struct is shorter, and gets the defaults for the rest. A newer one's may only ask for
// those.
template <class Struct>
Struct read_struct(const Struct* given) {
  Struct whole{};
  if (!given) return whole;
  const std::span bytes(reinterpret_cast<const unsigned char*>(given), checked_size(*given));
  const std::size_t known = std::min(bytes.size(), sizeof whole);
  if (std::ranges::any_of(bytes.subspan(known), [](unsigned char byte) { return byte != 0; })) {
    refuse("the struct sets a field that this version of sluice does not have");
  }
  std::memcpy(&whole, given, known);
  return whole;
}

template <class Struct>
void write_struct(Struct* target, Struct value) {
  value.struct_size = checked_size(required(target, "the struct to fill"));
  std::memset(target, 0, value.struct_size);
  std::memcpy(target, &value, std::min(value.struct_size, sizeof value));
}

// Zero means the default, which `option` already has.
template <class Option, class Value>
void set_if_given(Option& option, Value value) {
  if (value != 0) option = value;
}

template <class Options>
Options backend_options(const sluice_backend_options* given) {
  const sluice_backend_options whole = read_struct(given);
  Options options{.peer_access = !whole.no_peer_access};
  set_if_given(options.compute_streams, whole.compute_streams);
  if constexpr (requires { options.resizes_in_place; }) options.resizes_in_place = whole.fixed_pool == 0;
  return options;
}

// Nothing is made unless there is somewhere to put it.
template <class Handle, class Make>
sluice_code create(Handle** handle, Make make) noexcept {
  return guarded([&] {
    required(handle, "the handle to fill") = nullptr;
    *handle = new Handle{make()};  // NOLINT(bugprone-unhandled-exception-at-new): guarded() does.
  });
}

inline std::string_view text(const char* given) noexcept { return given ? given : ""; }
inline Place place_of(sluice_place place) noexcept {
  return place == SLUICE_HOST ? Place{} : Place::device(place);
}
inline Timeout timeout_of(std::int64_t timeout_ns) noexcept {
  return timeout_ns < 0 ? Timeout() : Timeout(timeout_ns);
}

inline const sluice_error* error_of(const Status& status) noexcept {
  return status.ok() ? nullptr : reinterpret_cast<const sluice_error*>(&status.error());
}

inline Done done_of(sluice_done done, void* user) {
  if (!done) return {};
  return [done, user](const Status& outcome) { done(error_of(outcome), user); };
}

}  // namespace sluice::capi
