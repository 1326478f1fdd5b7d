// What a device tells the journal. None of this runs in a context that keeps none.
#include <fmt/format.h>

#include "manager/core.hpp"
#include "manager/device.hpp"

namespace sluice::detail {

SLUICE_RARE void Device::journal_copy(Operation& operation) {
  std::size_t size_bytes = 0;
  for (const Use& use : operation.uses) size_bytes += use.copy->datum->size_bytes();
  std::string name(operation.uses.front().copy->datum->name());
  if (operation.uses.size() > 1) {
    name = fmt::format("{} and {} more", name.empty() ? "unnamed" : name, operation.uses.size() - 1);
  }
  Span::Kind kind = Span::Kind::peer;
  if (operation.kind == Operation::Kind::upload) kind = Span::Kind::upload;
  if (operation.kind == Operation::Kind::write_back) kind = Span::Kind::download;
  operation.span = journal()->begin(kind, place(), std::move(name), size_bytes);
}

SLUICE_RARE void Device::journal_grant(const Request& request) {
  std::vector<SpanId> after;
  for (const Operation* prerequisite : request.prerequisites) after.push_back(prerequisite->span);
  journal()->grant(request.span, std::move(after));
  unsettle();  // For a sample of the levels.
}

SLUICE_RARE void Device::journal_levels() {
  journal()->sample(place(), {residency.bytes(Shelf::clean), residency.bytes(Shelf::owned),
                              residency.bytes(Shelf::writing_back), residency.bytes(Shelf::in_use)});
}

}  // namespace sluice::detail
