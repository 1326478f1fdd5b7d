#include "coherence/registry.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

namespace sluice::detail {
namespace {

bool touches(const Region& region, std::uintptr_t begin, std::uintptr_t end) noexcept {
  const Pitched& layout = region.layout;
  const std::uintptr_t first_end = region.begin + layout.row_bytes;
  const std::size_t row = begin < first_end ? 0 : (begin - first_end) / layout.pitch_bytes + 1;
  return row < layout.rows && region.begin + row * layout.pitch_bytes < end;
}

std::size_t width_class(const Region& region) noexcept {
  return static_cast<std::size_t>(std::bit_width(region.span_bytes()));
}

}  // namespace

Region Region::of(const Datum& datum) noexcept {
  return {reinterpret_cast<std::uintptr_t>(datum.home_memory()), datum.shape().layout(),
          datum.shape().home_device()};
}

bool overlap(const Region& a, const Region& b) noexcept {
  if (a.device != b.device) return false;
  // With one pitch the rows keep in step, so the later region's first row decides.
  const bool in_step = a.layout.pitch_bytes == b.layout.pitch_bytes;
  const bool walk_a = in_step ? a.begin > b.begin : a.layout.rows < b.layout.rows;
  const Region& walked = walk_a ? a : b;
  for (std::size_t row = 0; row < (in_step ? 1 : walked.layout.rows); ++row) {
    const std::uintptr_t begin = walked.begin + row * walked.layout.pitch_bytes;
    if (touches(walk_a ? b : a, begin, begin + walked.layout.row_bytes)) return true;
  }
  return false;
}

std::string describe(const Datum& datum) {
  if (datum.shape().name().empty())
    return fmt::format("an unnamed datum of {} bytes", datum.shape().size_bytes());
  return fmt::format("'{}'", datum.shape().name());
}

Datum& Registry::create(Herald& herald, Shape shape, void* host) {
  const std::lock_guard lock(mutex_);
  Datum& datum = storage_.make(herald, std::move(shape), host);
  if (datum.shape().home() != Home::none && datum.shape().size_bytes() > 0) list_home(datum);
  herald.lifetime().retain();
  return datum;
}

void Registry::list_home(Datum& datum) {
  const Region region = Region::of(datum);
  if (const Datum* other = find_overlap(region)) {
    const std::string message =
        fmt::format("the memory of {} overlaps that of {}", describe(datum), describe(*other));
    storage_.destroy(datum);
    throw Error(Code::invalid_argument, message, {.datum = std::string(other->shape().name())});
  }
  homes_[width_class(region)].insert(datum);
}

void Registry::destroy(Datum& datum) noexcept {
  const std::lock_guard lock(mutex_);
  if (datum.is_linked()) homes_[width_class(Region::of(datum))].erase(Homes::s_iterator_to(datum));
  storage_.destroy(datum);
}

std::optional<std::string> Registry::occupant(const Region& region) {
  const std::lock_guard lock(mutex_);
  const Datum* datum = find_overlap(region);
  return datum ? std::optional(describe(*datum)) : std::nullopt;
}

// A datum that has let go of its home is forgotten here, when it is next in the way.
const Datum* Registry::find_overlap(const Region& region) {
  const std::uintptr_t end = region.begin + region.span_bytes();
  for (std::size_t width = 1; width < homes_.size(); ++width) {
    Homes& homes = homes_[width];
    if (homes.empty()) continue;
    const std::uintptr_t longest_span = UINTPTR_MAX >> (64 - width);
    auto home = homes.lower_bound(region.begin - std::min(region.begin, longest_span), Lower{});
    while (home != homes.end() && Lower::key(*home) < end) {
      if (!overlap(region, Region::of(*home))) {
        ++home;
      } else if (home->await_free_home(nullptr) == Verdict::go) {
        home = homes.erase(home);
      } else {
        return &*home;
      }
    }
  }
  return nullptr;
}

}  // namespace sluice::detail
