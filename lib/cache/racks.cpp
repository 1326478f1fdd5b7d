#include "cache/racks.hpp"

namespace sluice::detail {

void Racks::add(Copy& copy) {
  const std::tuple key(unsigned{copy.tenant}, Zone{copy.zone}, std::bit_floor(copy.size_bytes));
  Rack& rack = racks_.try_emplace(key, copy).first->second;
  copy.berth = &rack;
  if (rack.copies++ > 0) return;
  rows_[rack.tenant].push_back(rack);
  columns_[rack.zone].push_back(rack);
  tenants_ |= only(rack.tenant);
  ++stocked_;
}

void Racks::remove(const Copy& copy) noexcept {
  Rack& rack = rack_of(copy);
  if (--rack.copies > 0) return;
  rack.LooseHook<InRow>::unlink();
  rack.LooseHook<InColumn>::unlink();
  if (rows_[rack.tenant].empty()) tenants_ &= ~only(rack.tenant);
  --stocked_;
}

SLUICE_RARE void Racks::set_hint(Copy& copy, Position next_use) {
  if (!copy.is_hinted) {
    copy.berth = &hints_.make(copy, rack_of(copy));
    copy.is_hinted = true;
    ++hinted_;
  }
  Hint& hint = hint_of(copy);
  hint.next_use = next_use;
  hint.rack.hints.note_changed(hint);
}

SLUICE_RARE void Racks::drop_hint(Copy& copy) {
  Hint& hint = hint_of(copy);
  copy.berth = &hint.rack;
  copy.is_hinted = false;
  --hinted_;
  hint.rack.hints.unindex(hint);
  hints_.destroy(hint);
}

}  // namespace sluice::detail
