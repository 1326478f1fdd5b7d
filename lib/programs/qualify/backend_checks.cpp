// The Backend interface by itself.
#include <algorithm>
#include <array>
#include <numeric>

#include "measure/buffers.hpp"
#include "measure/link.hpp"
#include "qualify/contract.hpp"

namespace sluice::qualify {
namespace {

// Two blocks on the device, and two on the host, of which the first counts up and the second is zero.
struct Bench {
  static constexpr std::size_t block = 4 * KiB;

  explicit Bench(tools::Hardware& hardware) : backend(hardware.device(0)) {
    std::iota(host.begin(), host.begin() + block, 0);
    std::ranges::fill(host.subspan(block), 0);
  }

  void finish(const Result<Event>& event) const { tools::finish(*backend, event); }
  Result<Event> copy(Route route, void* to, const void* from) const {
    const Transfer transfer{to, from, block, 1, block, block};
    return backend->copy(route, {&transfer, 1}, nullptr);
  }

  std::unique_ptr<Backend> backend;
  tools::Buffers buffers{*backend, 2 * block};
  std::byte* device = buffers.device();
  std::span<unsigned char> host{reinterpret_cast<unsigned char*>(buffers.host()), 2 * block};
};

void memory_is_aligned(tools::Hardware& hardware) {
  const Bench bench(hardware);
  expect(reinterpret_cast<std::uintptr_t>(bench.device) % alignment_bytes == 0,
         "device memory is not aligned");
  expect(bench.backend->reaches(bench.host.data(), bench.host.size()), "staging memory is not reached");
  expect(bench.backend->available_bytes() > 0, "no memory is available");
}

void impossible_allocation(tools::Hardware& hardware) {
  const Status outcome = hardware.device(0)->allocate(std::size_t{1} << 60U).status();
  expect(outcome.code() == Code::out_of_device_memory, "it gave: " + outcome.message());
}

void batch_packs_rows(tools::Hardware& hardware) {
  const Bench bench(hardware);
  const std::array up = {Transfer{bench.device, bench.host.data(), 2, 3, 2, 10},
                         Transfer{bench.device + 6, &bench.host[100], 1, 1, 1, 1},
                         Transfer{bench.device + 7, &bench.host[200], 1, 1, 1, 1}};
  bench.finish(bench.backend->copy(Route::upload, up, nullptr));
  const Transfer down{&bench.host[Bench::block], bench.device, 4, 2, 5, 4};
  bench.finish(bench.backend->copy(Route::download, {&down, 1}, nullptr));
  constexpr std::array<unsigned char, 10> wanted = {0, 1, 10, 11, 0, 20, 21, 100, 200, 0};
  expect(std::ranges::equal(bench.host.subspan(Bench::block, wanted.size()), wanted),
         "wrong bytes came back");
}

void copy_within_moves_rows(tools::Hardware& hardware) {
  const Bench bench(hardware);
  Backend& backend = *bench.backend;
  if (!backend.can_copy_within()) return;
  bench.finish(bench.copy(Route::upload, bench.device, bench.host.data()));
  const Transfer box{bench.device + 256, bench.device + 1, 2, 2, 3, 10};
  backend.run_on_device({}, [&] { backend.copy_within(backend.compute_stream(0), {&box, 1}).check(); });
  bench.finish(backend.record(backend.compute_stream(0)));
  bench.finish(bench.copy(Route::download, &bench.host[Bench::block], bench.device));
  constexpr std::array<unsigned char, 6> wanted = {1, 2, 2, 11, 12, 5};
  expect(std::ranges::equal(bench.host.subspan(Bench::block + 256, wanted.size()), wanted),
         "wrong bytes came back");
}

void events_order_streams(tools::Hardware& hardware) {
  const Bench bench(hardware);
  Backend& backend = *bench.backend;
  const Stream first = backend.compute_stream(0);
  const Stream second = backend.compute_stream(backend.info().compute_streams - 1);
  const auto after = [&](Stream stream, const Result<Event>& event) {
    if (event.value() != Event::none) backend.wait(stream, event.value());
    return event;
  };
  const Result<Event> uploaded = after(first, bench.copy(Route::upload, bench.device, bench.host.data()));
  hardware.copy(first, bench.device + Bench::block, bench.device, Bench::block);
  const Result<Event> moved = after(second, backend.record(first));
  hardware.copy(second, &bench.host[Bench::block], bench.device + Bench::block, Bench::block);
  bench.finish(backend.record(second));
  const bool same = std::ranges::equal(bench.host.first(Bench::block), bench.host.subspan(Bench::block));
  bench.finish(uploaded);
  bench.finish(moved);
  expect(same, "wrong bytes came back");
}

void whole_device_event(tools::Hardware& hardware) {
  const Bench bench(hardware);
  hardware.fill(bench.backend->compute_stream(1), bench.device, std::byte{7}, Bench::block);
  bench.finish(bench.backend->record_all());
  bench.finish(bench.copy(Route::download, bench.host.data(), bench.device));
  expect(std::ranges::count(bench.host.first(Bench::block), 7) == Bench::block, "the fill had not ended");
}

}  // namespace

std::span<const Check> backend_checks() {
  static constexpr std::array checks = {
      Check{"memory is aligned and staging is reached", memory_is_aligned},
      Check{"an impossible allocation is an error", impossible_allocation},
      Check{"a batch packs rows and touches no gaps", batch_packs_rows},
      Check{"a copy within the device touches no gaps", copy_within_moves_rows},
      Check{"events order one stream behind another", events_order_streams},
      Check{"the event of the whole device covers every stream", whole_device_event}};
  return checks;
}

}  // namespace sluice::qualify
