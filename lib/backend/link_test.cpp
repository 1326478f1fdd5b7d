#include "backend/link_test.hpp"

#include <algorithm>
#include <cstdint>
#include <memory>
#include <random>

#include "sluice/data.hpp"

#include "backend/driver.hpp"

namespace sluice::detail {
namespace {

using Word = std::uint32_t;
using Random = std::linear_congruential_engine<Word, 1664525, 1013904223, 0>;

constexpr std::size_t pattern_bytes = 4 * KiB;
constexpr int attempts = 3;

template <class Free>
auto owned(Result<void*> memory, Free free) {
  return std::unique_ptr<void, Free>(memory.value(), free);
}

auto device_buffer(Driver backend) {
  return owned(backend.allocate(pattern_bytes),
               [backend](void* memory) { backend.deallocate(memory, pattern_bytes); });
}

auto host_buffer(Driver backend) {
  return owned(backend.allocate_staging(pattern_bytes),
               [backend](void* memory) { backend.deallocate_staging(memory, pattern_bytes); });
}

void copy_and_wait(Driver backend, Route route, void* to, const void* from, Backend* source = nullptr) {
  const Transfer transfer{to, from, pattern_bytes, 1, pattern_bytes, pattern_bytes};
  const Event event = backend.copy(route, {&transfer, 1}, source).value();
  if (event == Event::none) return;
  Result<bool> passed = backend.query(event);
  for (; passed.ok() && !passed.value(); passed = backend.query(event)) {
    backend.idle(std::chrono::microseconds(100));
  }
  backend.recycle(event);
  passed.status().check();
}

bool pattern_survives(Backend& from, Backend& to) {
  const auto sent = host_buffer(from);
  const auto received = host_buffer(to);
  const auto source = device_buffer(from);
  const auto target = device_buffer(to);
  const std::span pattern(static_cast<Word*>(sent.get()), pattern_bytes / sizeof(Word));
  // A fresh pattern, so that what an earlier test left in the target cannot pass for it.
  const auto now = std::chrono::steady_clock::now().time_since_epoch();
  std::ranges::generate(pattern, Random(static_cast<std::uint32_t>(now.count())));

  copy_and_wait(from, Route::upload, source.get(), sent.get());
  copy_and_wait(to, Route::peer, target.get(), source.get(), &from);
  copy_and_wait(to, Route::download, received.get(), target.get());
  return std::equal(pattern.begin(), pattern.end(), static_cast<const Word*>(received.get()));
}

}  // namespace

Result<unsigned> open_link(Backend& from, Backend& to) {
  Result<unsigned> cost = to.connect(from);
  if (!cost || !to.info().holds_bytes) return cost;
  for (int attempt = 1;; ++attempt) {
    try {
      if (pattern_survives(from, to)) return cost;
      return Error(Code::unavailable,
                   "the link is off, because a test pattern came across it with wrong bytes");
    } catch (const Error& error) {
      if (attempt < attempts) continue;
      return Error(Code::unavailable,
                   std::string("the link is off, because it could not be tested: ") + error.what());
    }
  }
}

}  // namespace sluice::detail
