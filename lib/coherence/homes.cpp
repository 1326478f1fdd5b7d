#include "coherence/homes.hpp"

#include <algorithm>
#include <bit>

namespace sluice::detail {
namespace {

std::size_t class_of(std::size_t length) noexcept { return static_cast<std::size_t>(std::bit_width(length)); }
std::size_t longest_of(std::size_t length_class) noexcept { return (std::size_t{1} << length_class) - 1; }

bool touches(const Region& region, std::uintptr_t begin, std::uintptr_t end) noexcept {
  const Pitched& layout = region.layout;
  const std::uintptr_t first_end = region.begin + layout.row_bytes;
  const std::size_t row = begin < first_end ? 0 : (begin - first_end) / layout.pitch_bytes + 1;
  return row < layout.rows && region.begin + row * layout.pitch_bytes < end;
}

// Whether two regions, neither of them empty, share a byte. Tiles of one matrix interleave without doing so.
bool overlap(const Region& a, const Region& b) noexcept {
  if (a.device != b.device || a.end() <= b.begin || b.end() <= a.begin) return false;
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

}  // namespace

Homes::BandName Homes::BandName::of(const Region& tile) noexcept {
  return {tile.begin >> class_of(tile.span_bytes()), tile.layout.pitch_bytes,
          class_of(tile.layout.row_bytes)};
}

void Homes::add(Datum& datum) {
  const Region region = Region::of(datum);
  const std::size_t span_class = class_of(region.span_bytes());
  if (region.layout.rows == 1) return void(contiguous_[span_class].insert(datum));
  Band& band = bands_[span_class][BandName::of(region)];
  band.tiles.insert(datum);
  band.begin = std::min(band.begin, region.begin);
  band.end = std::max(band.end, region.end());
}

void Homes::remove(Datum& datum) noexcept {
  if (!datum.is_linked()) return;
  const Region region = Region::of(datum);
  const std::size_t span_class = class_of(region.span_bytes());
  if (region.layout.rows == 1) return void(contiguous_[span_class].erase(Data::s_iterator_to(datum)));
  const auto band = bands_[span_class].find(BandName::of(region));
  band->second.tiles.erase(Data::s_iterator_to(datum));
  if (band->second.tiles.empty()) bands_[span_class].erase(band);
}

const Datum* Homes::occupant(const Region& region) {
  for (std::size_t span_class = 1; span_class < contiguous_.size(); ++span_class) {
    const std::uintptr_t earliest = region.begin - std::min(region.begin, longest_of(span_class));
    if (const Datum* found = search(contiguous_[span_class], earliest, region.end(), region)) return found;

    Bands& bands = bands_[span_class];
    auto band = bands.lower_bound({earliest >> span_class});
    while (band != bands.end() && band->first.number <= region.end() >> span_class) {
      if (const Datum* found = search(band->first, band->second, region)) return found;
      band = band->second.tiles.empty() ? bands.erase(band) : std::next(band);
    }
  }
  return nullptr;
}

// A region whose rows keep in step with the band's covers a run of its columns, which may wrap round.
const Datum* Homes::search(const BandName& name, Band& band, const Region& region) {
  if (region.end() <= band.begin || band.end <= region.begin) return nullptr;
  const std::size_t pitch = name.pitch_bytes;
  const std::size_t reach_back = longest_of(name.row_class) - 1;
  const std::size_t columns = reach_back + region.layout.row_bytes;
  const bool is_in_step = region.layout.rows == 1 || region.layout.pitch_bytes % pitch == 0;
  if (!is_in_step || columns >= pitch) return search(band.tiles, 0, pitch, region);
  const std::size_t first = (region.begin % pitch + pitch - reach_back) % pitch;
  if (const Datum* found = search(band.tiles, first, first + columns, region)) return found;
  return first + columns > pitch ? search(band.tiles, 0, first + columns - pitch, region) : nullptr;
}

const Datum* Homes::search(Data& data, std::uintptr_t first_key, std::uintptr_t end_key,
                           const Region& region) {
  auto home = data.lower_bound(first_key, Lower{});
  while (home != data.end() && Lower::key(*home) < end_key) {
    if (!overlap(region, Region::of(*home))) {
      ++home;
    } else if (home->await_free_home(nullptr) == Verdict::go) {
      home = data.erase(home);
    } else {
      return &*home;
    }
  }
  return nullptr;
}

}  // namespace sluice::detail
