// The Backend interface by itself.
#include <algorithm>
#include <numeric>
#include <span>

#include "contract/contract.hpp"

namespace sluice::test {
namespace {

class BackendContract : public Contract {
 protected:
  static constexpr std::size_t size = 4 * KiB;

  void SetUp() override {
    Contract::SetUp();
    if (IsSkipped()) return;
    backend = hardware.device(0);
    device = static_cast<unsigned char*>(backend->allocate(2 * size).value());
    host = {static_cast<unsigned char*>(backend->allocate_staging(2 * size).value()), 2 * size};
    std::iota(host.begin(), host.begin() + size, 0);
    std::ranges::fill(host.subspan(size), 0);
  }

  void TearDown() override {
    if (!backend) return;
    finish(backend->record_all());
    backend->deallocate(device, 2 * size);
    backend->deallocate_staging(host.data(), host.size());
  }

  void finish(const Result<Event>& event) {
    if (event.value() == Event::none) return;
    while (!backend->query(event.value()).value()) backend->idle(std::chrono::microseconds(100));
    backend->recycle(event.value());
  }

  Result<Event> copy(Route route, void* to, const void* from) {
    const Transfer transfer{to, from, size, 1, size, size};
    return backend->copy(route, {&transfer, 1}, nullptr);
  }

  std::unique_ptr<Backend> backend;
  unsigned char* device = nullptr;
  std::span<unsigned char> host;
};

TEST_P(BackendContract, MemoryIsAlignedAndStagingIsReached) {
  EXPECT_EQ(reinterpret_cast<std::uintptr_t>(device) % alignment_bytes, 0);
  EXPECT_TRUE(backend->reaches(host.data(), host.size()));
  EXPECT_GT(backend->available_bytes(), 0);
}

TEST_P(BackendContract, AnImpossibleAllocationIsAnError) {
  EXPECT_EQ(backend->allocate(std::size_t{1} << 60U).status().code(), Code::out_of_device_memory);
}

TEST_P(BackendContract, ABatchPacksRowsAndTouchesNoGaps) {
  const std::array up = {Transfer{device, host.data(), 2, 3, 2, 10},
                         Transfer{device + 6, &host[100], 1, 1, 1, 1},
                         Transfer{device + 7, &host[200], 1, 1, 1, 1}};
  finish(backend->copy(Route::upload, up, nullptr));
  const Transfer down{&host[size], device, 4, 2, 5, 4};
  finish(backend->copy(Route::download, {&down, 1}, nullptr));
  EXPECT_THAT(std::vector(&host[size], &host[size + 10]),
              testing::ElementsAre(0, 1, 10, 11, 0, 20, 21, 100, 200, 0));
}

TEST_P(BackendContract, EventsOrderOneStreamBehindAnother) {
  const Stream first = backend->compute_stream(0);
  const Stream second = backend->compute_stream(backend->info().compute_streams - 1);
  const auto after = [&](Stream stream, const Result<Event>& event) {
    if (event.value() != Event::none) backend->wait(stream, event.value());
    return event;
  };
  const Result<Event> uploaded = after(first, copy(Route::upload, device, host.data()));
  hardware.copy(first, device + size, device, size);
  const Result<Event> moved = after(second, backend->record(first));
  hardware.copy(second, &host[size], device + size, size);
  finish(backend->record(second));
  EXPECT_TRUE(std::ranges::equal(host.first(size), host.subspan(size)));
  finish(uploaded);
  finish(moved);
}

TEST_P(BackendContract, TheWholeDevicesEventCoversEveryStream) {
  hardware.fill(backend->compute_stream(1), device, std::byte{7}, size);
  finish(backend->record_all());
  finish(copy(Route::download, host.data(), device));
  EXPECT_EQ(std::ranges::count(host.first(size), 7), size);
}

SLUICE_ON_EVERY_BACKEND(BackendContract);

}  // namespace
}  // namespace sluice::test
