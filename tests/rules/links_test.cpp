// The order of copies on a link, and what peers do for each other.
#include "support/rig.hpp"

namespace sluice::test {
namespace {

class Links : public Rig {
 protected:
  static constexpr std::size_t large = 1024;  // In blocks.

  // How many copies of that size the clock has had time for, when the task ends.
  std::shared_ptr<double> copies_until_end(Place device, const Data& input, int priority = 0) {
    auto copies = std::make_shared<double>(-1);
    const auto note = [this, copies, start = sim.now()](const Status& outcome) {
      EXPECT_TRUE(outcome) << outcome.message();
      *copies = static_cast<double>((sim.now() - start).count()) / (large * block);
    };
    context->submit(device, {read(input)}, [](const Launch&) {}, note, {.priority = priority});
    return copies;
  }
  std::vector<Place> add_devices(std::size_t count, std::size_t blocks) {
    std::vector<Place> added;
    while (added.size() < count) added.push_back(add_device(blocks));
    return added;
  }
};

TEST_F(Links, ATasksCopyWaitsForAtMostTwoOfThePrefetchesOwn) {
  const Place device = add_device(32 * large);
  std::vector<Data> later;
  std::vector<Flow> together;
  while (later.size() < 24) later.push_back(wrap("later", 0, large));
  for (std::size_t index = 0; index < 12; ++index) together.push_back(read(later[index]));
  context->prefetch(device, together);
  for (std::size_t index = 12; index < 24; ++index) context->prefetch(device, {read(later[index])});
  const auto copies = copies_until_end(device, wrap("input"));
  settle();
  EXPECT_LT(*copies, 4.1);  // A 32nd of the pool is always let through.
  EXPECT_TRUE(std::ranges::all_of(later, [&](const Data& each) { return is_on(device, each); }));
}

TEST_F(Links, AnUrgentTasksCopyPassesTheOthersWhetherOrNotTheyAreStaged) {
  for (const bool is_staged : {false, true}) {
    const Place device =
        add_device(32 * large, {.pinnable_bytes = is_staged ? std::optional(0) : std::nullopt},
                   {.lookahead = 1, .staging_bytes = large * block});
    std::shared_ptr<double> last;
    for (int task = 0; task < 20; ++task) last = copies_until_end(device, wrap("input", 0, large));
    context->poll();
    const auto urgent = copies_until_end(device, wrap("urgent"), 1);
    settle();
    EXPECT_LT(*urgent, 2.1);
    EXPECT_GT(*last, 19.9);
  }
}

TEST_F(Links, ABroadcastDoublesItsSourcesInEachRound) {
  const std::vector<Place> cards = add_devices(8, large);
  const Data value = wrap("value", 0, large);
  set(cards.front(), value, 7);
  std::vector<std::shared_ptr<double>> copies;
  for (const Place card : cards) copies.push_back(copies_until_end(card, value));
  settle();
  for (const auto& each : copies) EXPECT_LT(*each, 3.1);
  for (const Place card : cards) EXPECT_EQ(value_at(card, value), 7);
}

TEST_F(Links, ABroadcastOutlivesAFailedCopyAndALostReceiver) {
  const std::vector<Place> cards = add_devices(5, large);
  const Data value = wrap("value", 0, large);
  set(cards.front(), value, 7);
  sim.fail(2, Fault::peer);
  sim.hold(1, Work::peer);
  std::vector<const Outcome*> readers;
  for (const Place card : cards) readers.push_back(&run(card, {read(value)}));
  sim.lose(1);
  settle();
  for (const std::size_t index : {2, 3, 4}) EXPECT_THAT(readers[index]->saw, ElementsAre(7));
}

TEST_F(Links, AnEvictedOwnerHandsItsOwnershipToAPeerThatHasTheValue) {
  const std::vector<Place> cards = add_devices(2, 1);
  const Data value = wrap("value");
  set(cards[0], value, 7);
  EXPECT_EQ(value_at(cards[1], value), 7);
  value_at(cards[0], wrap("newcomer"));
  EXPECT_EQ(counters(cards[0]).stored_bytes + counters(cards[1]).stored_bytes, 0);
  EXPECT_EQ(usage(cards[1]).owned_bytes, block);

  value_at(cards[1], wrap("another"));
  EXPECT_EQ(counters(cards[1]).stored_bytes, block);
  EXPECT_EQ(value_at(host, value), 7);
}

TEST_F(Links, APeerThatIsDoneWithTheValueDeclinesAndTheOwnerWritesBack) {
  const std::vector<Place> cards = add_devices(2, 1);
  const Data value = wrap("value");
  set(cards[0], value, 7);
  run(cards[1], {read(value).next_use(never)});
  value_at(cards[0], wrap("newcomer"));
  EXPECT_EQ(counters(cards[0]).stored_bytes, block);
  EXPECT_EQ(value_at(host, value), 7);
}

TEST_F(Links, AnOwnershipThatComesStraightBackFromALostPeerIsWrittenBack) {
  const Place owner = add_device(2);
  const Place peer = add_device(8);
  const std::array data = {wrap("value"), wrap("held"), wrap("wide", 0, 2), wrap("a"), wrap("b")};
  const Data signal = context->temporary(0);
  set(owner, data[0], 7);
  value_at(peer, data[0]);
  Outcome& holder = hold(owner, {read(data[1]), write(signal)});
  const Outcome& waiter = run(owner, {read(data[2])});
  // The release sends the offer, and also has the peer start a copy, from which it learns of its loss.
  request([&](Done done) {
    return context->prefetch(peer, {read(data[3]), read(data[4]), read(signal)}, std::move(done));
  });
  sim.lose(1);
  release(holder);
  EXPECT_TRUE(waiter.ok());
  EXPECT_EQ(value_at(host, data[0]), 7);
}

TEST_F(Links, TwoThatEvictTheValueAtOnceDoNotLoseIt) {
  const std::vector<Place> cards = add_devices(2, 1);
  const Data value = wrap("value");
  set(cards[0], value, 7);
  value_at(cards[1], value);
  // Both requests are made before the clock moves.
  context->submit(host, {}, [&](const Launch&) {
    for (const Place card : cards) submit(card, {read(wrap("newcomer"))});
  });
  settle();
  EXPECT_FALSE(is_on(cards[0], value) || is_on(cards[1], value));
  EXPECT_EQ(value_at(host, value), 7);
}

}  // namespace
}  // namespace sluice::test
