#pragma once

#include <string>
#include <string_view>

#include "place/ground.hpp"
#include "request/roll.hpp"

namespace sluice::detail {

// Says how full a device is, and why a request cannot have its room.
class Shortages {
 public:
  Shortages(const Ground& ground, const Roll& roll) noexcept : ground_(ground), roll_(roll) {}

  // All but the count of parked requests.
  [[nodiscard]] Usage usage() const;
  [[nodiscard]] std::size_t largest_task_bytes(std::size_t tenant) const noexcept {
    return detail::largest_task_bytes(ground_.cache.tenancy.tenants(), tenant, ground_.pool.capacity_bytes());
  }
  [[nodiscard]] bool is_too_large(const Request& request) const noexcept {
    return request.room_bytes > largest_task_bytes(request.tenant);
  }
  Status too_large_error(const Request& request) const;
  // "task 'gemm' ", `predicate`, where it waits, and who holds the room.
  Status waiting_error(Code code, const Request& parked, std::string_view predicate) const;

 private:
  [[nodiscard]] std::string where_it_waits(const Request& parked) const;

  const Ground ground_;
  const Roll& roll_;
};

}  // namespace sluice::detail
