// A card's pool in virtual memory.
#include "contract/cuda_card.hpp"

namespace sluice::test {
namespace {

class CudaPool : public CudaCard {
 protected:
  Place add_card(int ordinal, bool resizes_in_place = true) {
    return context->add_device(cuda_device(ordinal, {.resizes_in_place = resizes_in_place}),
                               {.capacity_bytes = 16 * MiB});
  }
  Data marked(Place card, int value, std::size_t size_bytes = 2 * MiB) {
    Data data = context->temporary(size_bytes);
    context->submit(card, {write(data)}, mark(value));
    EXPECT_TRUE(context->wait_idle());
    return data;
  }
  int mark_of(const Data& data) {
    return *context->acquire_blocking(Context::host(), {read(data)})->data<char>(0);
  }
};

TEST_F(CudaPool, AResizeMovesOnlyTheTail) {
  const Place card = add_card(last_card());
  std::vector<Data> data;
  for (int index = 0; index < 8; ++index) data.push_back(marked(card, index));
  ASSERT_TRUE(context->set_capacity_blocking(card, 13 * MiB));
  ASSERT_TRUE(context->set_capacity_blocking(card, 64 * MiB));
  data.push_back(marked(card, 8, 52 * MiB));
  EXPECT_EQ(context->counters(card).stored_bytes, 4 * MiB);
  for (int index = 0; index < 9; ++index) EXPECT_EQ(mark_of(data[index]), index);
}

TEST_F(CudaPool, AGrowthThatIsRefusedPartOfTheWayIsRolledBack) {
  const Place card = add_card(last_card());
  const Data data = marked(card, 5);
  Backend& backend = context->backend(card);
  const std::size_t neighbours_bytes = backend.available_bytes() - 256 * MiB;
  void* neighbours = backend.allocate(neighbours_bytes).value();
  EXPECT_EQ(context->set_capacity_blocking(card, 512 * MiB).code(), Code::out_of_device_memory);
  EXPECT_GT(backend.available_bytes(), 128 * MiB);
  backend.deallocate(neighbours, neighbours_bytes);
  EXPECT_EQ(context->usage(card).owned_bytes, 2 * MiB);
  EXPECT_EQ(mark_of(data), 5);
}

TEST_F(CudaPool, APeerReadsWhatWasMappedBeforeItCameAndAfter) {
  const Place first = add_card(0);
  const Data before = marked(first, 1, 16 * MiB);
  const Place second = add_card(last_card());
  ASSERT_TRUE(context->set_capacity_blocking(first, 32 * MiB));
  const Data after = marked(first, 2, 16 * MiB);
  for (const Data* each : {&before, &after}) {
    context->submit(second, {update(*each)}, [](const Launch&) {});
    ASSERT_TRUE(context->wait_idle());
  }
  EXPECT_EQ(context->counters(second).peer_bytes, context->link(first, second) ? 32 * MiB : 0);
  EXPECT_EQ(context->counters(second).failed_copies, 0);
  EXPECT_EQ(mark_of(before), 1);
  EXPECT_EQ(mark_of(after), 2);
}

TEST_F(CudaPool, ThatIsNotInVirtualMemoryIsReplaced) {
  const Place card = add_card(last_card(), false);
  const Data data = marked(card, 3);
  ASSERT_TRUE(context->set_capacity_blocking(card, 32 * MiB));
  EXPECT_EQ(context->counters(card).stored_bytes, 2 * MiB);
  EXPECT_EQ(mark_of(data), 3);
}

}  // namespace
}  // namespace sluice::test
