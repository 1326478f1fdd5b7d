#include "coherence/mirror_supply.hpp"

#include <fmt/format.h>

#include "coherence/registry.hpp"
#include "support/failure.hpp"

namespace sluice::detail {

SLUICE_RARE Status MirrorSupply::provide(Datum& datum) {
  const Shape& shape = datum.shape();
  if (shape.size_bytes() == 0 || datum.mirror()) return {};
  Result<void*> mirror = host_memory_.allocate_mirror(shape.size_bytes());
  if (!mirror) {
    const Error& cause = mirror.error();
    return failure(cause.code(), [&] {
      return Error(
          cause.code(),
          fmt::format("there is no host memory for a mirror of {}: {}", describe(datum), cause.what()),
          {.datum = std::string(shape.name()), .shortage = cause.shortage()});
    });
  }
  if (!datum.adopt_mirror(*mirror)) free(*mirror, shape.size_bytes());
  return {};
}

// The budget has it back at once. Freeing can call a driver, so that waits until no token is held.
void MirrorSupply::free(void* mirror, std::size_t size_bytes) {
  host_memory_.refund_mirror(size_bytes);
  lifetime_.defer_chore([this, mirror, size_bytes] { host_memory_.free_mirror(mirror, size_bytes); });
}

}  // namespace sluice::detail
