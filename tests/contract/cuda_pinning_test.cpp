// Which host memory a card copies directly.
#include <sys/mman.h>

#include <algorithm>

#include "common/hardware.hpp"
#include "contract/cuda_card.hpp"

namespace sluice::test {
namespace {

class CudaPinning : public CudaCard {
 protected:
  void TearDown() override {
    context.reset();
    for (void* chunk : chunks) EXPECT_EQ(cudaHostUnregister(chunk), cudaSuccess) << "the caller's pin stays";
  }

  void register_chunk(std::size_t offset, std::size_t size_bytes) {
    chunks.push_back(pool.data() + offset);
    ASSERT_EQ(cudaHostRegister(chunks.back(), size_bytes, cudaHostRegisterPortable), cudaSuccess);
  }

  std::uint64_t staged_bytes() { return context->counters(device).staged_bytes; }

  tools::Pages pool{512 * KiB};
  std::vector<void*> chunks;
};

TEST_F(CudaPinning, TheCallersPinIsRecognisedAndOtherMemoryIsStaged) {
  register_chunk(0, 4 * KiB);
  round_trip(context->wrap(pool.data(), 4 * KiB));
  EXPECT_EQ(staged_bytes(), 0);
  round_trip(context->wrap(home.data(), home.size()));
  EXPECT_EQ(staged_bytes(), reaches_pageable_memory() ? 0 : 2 * home.size());
}

TEST_F(CudaPinning, APinThatOverlapsTheCallersFailsAndLeavesNoError) {
  register_chunk(0, 4 * KiB);
  EXPECT_EQ(context->pin(pool.data(), 8 * KiB).ok(), reaches_pageable_memory());
  EXPECT_EQ(cudaGetLastError(), cudaSuccess);
  EXPECT_TRUE(reaches_pageable_memory() || context->pin(pool.data(), 4 * KiB));
  round_trip(context->wrap(pool.data(), 8 * KiB));
  EXPECT_EQ(context->counters(device).failed_copies, 0);
}

TEST_F(CudaPinning, AReadOnlyMappingIsPinned) {
  ASSERT_EQ(mprotect(pool.data(), pool.size(), PROT_READ), 0);
  EXPECT_TRUE(context->pin(pool.data(), pool.size()));
  round_trip(context->wrap(static_cast<const void*>(pool.data()), pool.size()), false);
  EXPECT_EQ(staged_bytes(), 0);
}

TEST_F(CudaPinning, ResultsComeHomeToTheWritablePartOfARegion) {
  ASSERT_EQ(mprotect(pool.data(), 4 * KiB, PROT_READ), 0);
  static_cast<void>(context->pin(pool.data(), pool.size()));
  const Data datum = context->wrap(pool.data() + 4 * KiB, KiB);
  context->submit(device, {update(datum).push_out()}, mark(7));
  EXPECT_TRUE(context->wait_idle());
  EXPECT_EQ(pool.data()[4 * KiB], std::byte{7});
  EXPECT_EQ(context->counters(device).failed_copies, 0);
}

TEST_F(CudaPinning, DataAcrossTheSeamsOfAPoolAreCopiedDirectly) {
  constexpr std::size_t chunk_bytes = 64 * KiB;
  constexpr std::size_t datum_bytes = 25'000;
  for (std::size_t offset = 0; offset < pool.size(); offset += chunk_bytes) {
    register_chunk(offset, chunk_bytes);
  }
  std::vector<Data> data;
  for (std::size_t offset = 0; offset + datum_bytes <= pool.size(); offset += datum_bytes) {
    data.push_back(context->wrap(pool.data() + offset, datum_bytes));
    context->submit(device, {update(data.back()).push_out()},
                    [](const Launch& on) { cudaMemsetAsync(on.data(0), 7, datum_bytes, cuda_stream(on)); });
  }
  ASSERT_TRUE(context->wait_idle());
  EXPECT_EQ(std::count(pool.data(), pool.data() + pool.size(), std::byte{7}), data.size() * datum_bytes);
  EXPECT_EQ(context->counters(device).failed_copies, 0);
  EXPECT_EQ(staged_bytes(), 0);
}

}  // namespace
}  // namespace sluice::test
