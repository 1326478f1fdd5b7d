// Grants, and the options and bodies of requests. A C grant is the request behind a Grant, so that it costs
// no allocation.
#pragma once

#include <forward_list>
#include <vector>

#include "capi/boundary.hpp"
#include "request/internals.hpp"

namespace sluice::capi {

using detail::Internals;

inline sluice_grant* hand_out(Grant grant) noexcept {
  return reinterpret_cast<sluice_grant*>(Internals::take_request(grant));
}

// The C caller's grant, for the length of a call. It stays theirs unless the call ends it.
struct Borrowed : Grant {
  explicit Borrowed(sluice_grant& grant) noexcept
      : Grant(Internals::grant(reinterpret_cast<detail::Request&>(grant))) {}
  Borrowed(const Borrowed&) = delete;
  Borrowed& operator=(const Borrowed&) = delete;
  ~Borrowed() { Internals::take_request(*this); }
};

// A C caller's options, as C++ takes them.
class Options {
 public:
  explicit Options(const sluice_request_options* options) : given_(read_struct(options)) {
    for (sluice_grant* grant : array(given_.holding, given_.holding_count, "holding")) {
      holding_.push_back(grant ? &borrowed_.emplace_front(*grant) : nullptr);
    }
  }

  [[nodiscard]] RequestOptions view() const noexcept {
    return {.name = text(given_.name),
            .priority = given_.priority,
            .position = given_.has_position ? std::optional(given_.position) : std::nullopt,
            .arrival = given_.landed ? Arrival::landed : Arrival::queued,
            .executor = given_.executor,
            .tenant = given_.tenant,
            .holding = holding_,
            .planned = given_.planned,
            .workspace_bytes = given_.workspace_bytes};
  }

 private:
  const sluice_request_options given_;
  std::forward_list<Borrowed> borrowed_;
  std::vector<const Grant*> holding_;
};

inline void call_body(sluice_body body, const Launch& launch, void* user) {
  if (const int result = body(reinterpret_cast<const sluice_launch*>(&launch), user); result != 0) {
    throw Error(Code::task_failed, "it returned " + std::to_string(result));
  }
}

inline Body body_of(sluice_body body, void* user) {
  if (!body) return {};
  return [body, user](const Launch& launch) { call_body(body, launch, user); };
}

}  // namespace sluice::capi
