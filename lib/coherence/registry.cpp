#include "coherence/registry.hpp"

#include <fmt/format.h>

namespace sluice::detail {

std::string describe(const Datum& datum) {
  if (datum.shape().name().empty()) {
    return fmt::format("an unnamed datum of {} bytes", datum.shape().size_bytes());
  }
  return fmt::format("'{}'", datum.shape().name());
}

Datum& Registry::create(Shape shape, void* host) {
  const std::lock_guard lock(mutex_);
  Datum& datum = storage_.make(std::move(shape), host);
  try {
    const Shape& made = datum.shape();
    if (datum.home_memory() && made.size_bytes() > 0 && !made.is(Shape::Mark::piece)) list_home(datum);
  } catch (...) {
    storage_.destroy(datum);
    throw;
  }
  datum.herald().lifetime().retain();
  return datum;
}

void Registry::list_home(Datum& datum) {
  if (const Datum* other = homes_.occupant(Region::of(datum))) {
    throw Error(Code::invalid_argument,
                fmt::format("the memory of {} overlaps that of {}", describe(datum), describe(*other)),
                {.datum = std::string(other->shape().name())});
  }
  homes_.add(datum);
}

void Registry::destroy(Datum& datum) noexcept {
  const std::lock_guard lock(mutex_);
  homes_.remove(datum);
  storage_.destroy(datum);
}

std::optional<std::string> Registry::occupant(const Region& region) {
  const std::lock_guard lock(mutex_);
  const Datum* datum = homes_.occupant(region);
  return datum ? std::optional(describe(*datum)) : std::nullopt;
}

}  // namespace sluice::detail
