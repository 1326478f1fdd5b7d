#pragma once

#include <mutex>
#include <optional>
#include <string>

#include "coherence/homes.hpp"
#include "support/recycler.hpp"

namespace sluice::detail {

// How messages refer to a datum.
std::string describe(const Datum& datum);

// Owns a context's data, and keeps two of them from sharing a home. Thread-safe.
class Registry {
 public:
  // Throws Error if the home overlaps another. The datum holds a reference to its herald's lifetime.
  Datum& create(Shape shape, void* host);
  void destroy(Datum& datum) noexcept;

  // The description of a datum that still uses part of `region`.
  std::optional<std::string> occupant(const Region& region);

 private:
  void list_home(Datum& datum);

  std::mutex mutex_;
  Recycler<Datum> storage_{std::pmr::new_delete_resource()};
  Homes homes_;
};

}  // namespace sluice::detail
