// Where copies of the caller's pinned memory are cut, with a driver that says where registrations end and
// with one that does not.
#include "backend/cuda/pinned_ranges.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

namespace sluice::detail {
namespace {

using Address = PinnedRanges::Address;
using Range = PinnedRanges::Range;
using testing::ElementsAre;

constexpr Address pool = 0x700010;

PinnedRanges registered(const std::vector<Range>& chunks, bool says_where) {
  const auto end_of = [chunks](Address address) -> std::optional<Address> {
    for (const Range& chunk : chunks) {
      if (chunk.begin <= address && address < chunk.end) return chunk.end;
    }
    return std::nullopt;
  };
  return PinnedRanges({[=](Address address) { return end_of(address).has_value(); },
                       [=](Address address) { return says_where ? end_of(address) : std::nullopt; }});
}

TEST(PinnedRanges, ACopyIsCutAtEachSeamThatTheDriverNames) {
  PinnedRanges ranges =
      registered({{pool, pool + 5000}, {pool + 5000, pool + 7000}, {pool + 7000, pool + 90000}}, true);
  EXPECT_THAT(ranges.cut({pool + 10, pool + 8000}),
              ElementsAre(Range{pool + 10, pool + 5000}, Range{pool + 5000, pool + 7000},
                          Range{pool + 7000, pool + 8000}));
  EXPECT_THAT(ranges.cut({pool + 7000, pool + 90000}), ElementsAre(Range{pool + 7000, pool + 90000}));
}

TEST(PinnedRanges, OwnPinsAreCutAtTheirSeamsAndAGapBetweenThemIsNotReached) {
  const std::vector<Range> slabs = {
      {pool, pool + 5000}, {pool + 5000, pool + 7000}, {pool + 8000, pool + 9000}};
  PinnedRanges ranges = registered(slabs, false);
  for (const Range& slab : slabs) ranges.add_own(slab);
  EXPECT_TRUE(ranges.reaches({pool + 10, pool + 7000}));
  EXPECT_THAT(ranges.cut({pool + 10, pool + 7000}),
              ElementsAre(Range{pool + 10, pool + 5000}, Range{pool + 5000, pool + 7000}));
  EXPECT_FALSE(ranges.reaches({pool + 10, pool + 9000}));
}

TEST(PinnedRanges, TheGuessFindsEverySeamOfChunksThatAreAPowerOfTwo) {
  constexpr Address chunk_bytes = 1 << 16;
  std::vector<Range> chunks;
  for (Address begin = pool; chunks.size() < 7; begin += chunk_bytes) {
    chunks.push_back({begin, begin + chunk_bytes});
  }
  PinnedRanges ranges = registered(chunks, false);
  for (const Address size_bytes : {Address{1}, Address{5000}, chunk_bytes}) {
    for (Address begin = chunks.back().end - size_bytes; begin >= pool; begin -= 1021) {
      const PinnedRanges::Pieces pieces = ranges.cut({begin, begin + size_bytes});
      ASSERT_LE(pieces.size(), 2);
      Address next = begin;
      for (const Range& piece : pieces) {
        ASSERT_EQ(piece.begin, std::exchange(next, piece.end));
        ASSERT_EQ((piece.begin - pool) / chunk_bytes, (piece.end - 1 - pool) / chunk_bytes);
      }
      ASSERT_EQ(next, begin + size_bytes);
    }
  }
}

TEST(PinnedRanges, ARefusedRangeIsNoLongerReachedAndItsNeighboursStillAre) {
  PinnedRanges ranges = registered({{pool, pool + 300}}, false);
  EXPECT_FALSE(ranges.reaches({pool + 200, pool + 301}));
  EXPECT_TRUE(ranges.reaches({pool + 100, pool + 200}));
  ranges.note_refusal({pool + 100, pool + 200});
  EXPECT_FALSE(ranges.reaches({pool + 100, pool + 200}));
  EXPECT_TRUE(ranges.reaches({pool, pool + 100}));
  EXPECT_TRUE(ranges.reaches({pool + 200, pool + 300}));
}

TEST(PinnedRanges, AnotherCardsPinsCountUntilItUndoesThem) {
  PinnedRanges first = registered({}, false);
  PinnedRanges second = registered({}, false);
  second.share_own_of(first);
  first.add_own({pool, pool + 100});
  first.add_own({pool + 100, pool + 200});
  EXPECT_TRUE(second.is_own({pool + 1, pool + 100}));
  EXPECT_FALSE(second.is_own({pool + 1, pool + 101})) << "it crosses a seam";
  first.remove_own(pool);
  EXPECT_FALSE(second.is_own({pool + 1, pool + 100}));
}

}  // namespace
}  // namespace sluice::detail
