#include "cache/cache.hpp"

#include <random>

#include "units/data_rig.hpp"

namespace sluice::detail {
namespace {

using Obstacle = Reservation::Obstacle;

class CacheAlone : public DataRig {
 protected:
  void start(std::size_t blocks, std::vector<Tenant> shares = {}) {
    tenants = std::move(shares);
    cache.emplace(0, tenants, Eviction::lru, counters, agenda, lifeline).resize(blocks * block);
  }

  void TearDown() override {
    cache->ledger.cancel_all();
    std::vector<std::string> faults;
    cache->audit("the pool", faults);
    EXPECT_THAT(faults, IsEmpty());
    cache->residency.for_each([&](Copy& copy) {
      copy.anchors = 0;
      cache->residency.drop(copy);
    });
  }

  Reservation& needing(const std::vector<Datum*>& data, std::uint8_t tenant = 0) {
    Reservation& reservation = reservations.emplace_back(lifeline);
    reservation.tenant = tenant;
    for (Datum* datum : data) reservation.needs.push_back({datum, room_on(0, *datum)});
    cache->reserver.look_up(reservation);
    return reservation;
  }
  bool reserve(Reservation& reservation, bool is_first = true) {
    return cache->reserver.reserve(reservation, {.now = cache->policy.now(), .is_first = is_first});
  }

  // Gives a new datum a clean copy, as a task that reads it would.
  Copy& load(std::size_t blocks = 1, std::optional<Position> next_use = {}, std::uint8_t tenant = 0) {
    Datum& datum = make_datum(blocks);
    Reservation& reservation = needing({&datum}, tenant);
    EXPECT_TRUE(reserve(reservation));
    cache->reserver.commit(reservation);
    Copy& copy = *reservation.needs.front().copy;
    const Source source = datum.begin_fetch(copy, {}, false, nullptr);
    copy.standing = datum.end_fetch(copy, source.version, source.kind, true);
    use(copy, next_use);
    return copy;
  }
  void use(Copy& copy, std::optional<Position> next_use = {}) {
    cache->residency.anchor(copy);
    cache->policy.note_use(copy, cache->policy.note_admission(true, {}),
                           {.next_use = next_use.value_or(never), .hinted = next_use.has_value()});
    cache->residency.unanchor(copy);
  }
  void make_dirty(Copy& copy) {
    copy.datum->end_write(copy, copy.datum->begin_write(&copy));
    copy.standing = Standing::owner;
    cache->residency.shelve(copy);
  }
  void hold(Copy& copy) {
    cache->residency.anchor(copy);
    cache->residency.hold(copy);
  }
  void unhold(Copy& copy) {
    cache->residency.unhold(copy);
    cache->residency.unanchor(copy);
  }

  static std::vector<const Copy*> victims_of(const Reservation& reservation) {
    std::vector<const Copy*> victims;
    reservation.for_each_victim([&](const Copy& victim) { victims.push_back(&victim); });
    return victims;
  }
  std::vector<const Copy*> order_of_eviction() {
    std::vector<const Copy*> order;
    Victims victims(cache->residency.racks(), {}, cache->policy.now());
    while (const Copy* victim = victims.next()) order.push_back(victim);
    return order;
  }

  std::vector<Tenant> tenants;
  std::optional<Cache> cache;
  std::deque<Reservation> reservations;
};

TEST_F(CacheAlone, TheLeastRecentlyUsedGoesFirstWhetherCleanOrDirty) {
  start(3);
  Copy& first = load();
  Copy& second = load();
  const Copy& third = load();
  make_dirty(second);
  use(first);
  EXPECT_THAT(order_of_eviction(), ElementsAre(&second, &third, &first));
}

TEST_F(CacheAlone, TheFarthestNextUseGoesFirst) {
  start(3);
  const Copy& near = load(1, 10);
  const Copy& dead = load(1, never);
  const Copy& far = load(1, 1000);
  EXPECT_THAT(order_of_eviction(), ElementsAre(&dead, &far, &near));
}

TEST_F(CacheAlone, AReservationEvictsNothingUntilItIsCommitted) {
  start(2);
  Datum& old = *load().datum;
  load();
  Reservation& reservation = needing({&make_datum()});
  ASSERT_TRUE(reserve(reservation));
  EXPECT_TRUE(old.is_current_at(0));
  EXPECT_FALSE(agenda.take(Item::copies_evicted));

  EXPECT_TRUE(cache->reserver.commit(reservation));
  hold(*reservation.needs.front().copy);
  EXPECT_FALSE(old.is_current_at(0));
  EXPECT_TRUE(agenda.take(Item::copies_evicted));
  EXPECT_EQ(cache->reserver.take_evicted_bytes(), block);
}

TEST_F(CacheAlone, RoomIsReservedForAllTheNeedsOrForNone) {
  start(3);
  hold(load());
  const Copy& spare = load();
  EXPECT_FALSE(reserve(needing({&make_datum(), &make_datum(), &make_datum()})));
  EXPECT_FALSE(spare.earmarked);
  EXPECT_THAT(cache->ledger.in_force(), IsEmpty());
  EXPECT_TRUE(reserve(needing({&make_datum(), &make_datum()})));
}

TEST_F(CacheAlone, ASecondReservationTakesNeitherTheWindowNorTheKeptCopyOfTheFirst) {
  start(3);
  const Copy& kept = load();
  const Copy& older = load();
  const Copy& younger = load();
  Reservation& first = needing({kept.datum, &make_datum()});
  Reservation& second = needing({&make_datum()});
  ASSERT_TRUE(reserve(first));
  ASSERT_TRUE(reserve(second, false));
  EXPECT_THAT(victims_of(first), ElementsAre(&older));
  EXPECT_THAT(victims_of(second), ElementsAre(&younger));
  EXPECT_FALSE(reserve(needing({&make_datum()}), false));
}

TEST_F(CacheAlone, OnlyTheFirstWaiterMovesItsOwnCopyOutOfTheMiddle) {
  start(3);
  load();
  const Copy& middle = load();
  load();
  Reservation& reservation = needing({middle.datum, &make_datum(2)});
  EXPECT_FALSE(reserve(reservation, false));
  ASSERT_TRUE(reserve(reservation));
  EXPECT_TRUE(reservation.covers(middle));
}

TEST_F(CacheAlone, AReservationNamesTheWorstOfItsObstacles) {
  start(2);
  Copy& left = load();
  Copy& right = load();
  Reservation& reservation = needing({&make_datum(2)});
  ASSERT_TRUE(reserve(reservation));
  EXPECT_EQ(reservation.obstacle(), Obstacle::none);
  make_dirty(left);
  EXPECT_EQ(reservation.obstacle(), Obstacle::write_back);
  cache->residency.anchor(right);
  EXPECT_EQ(reservation.obstacle(), Obstacle::running_work);
  left.failures = transfer_attempts;
  EXPECT_EQ(reservation.obstacle(), Obstacle::stuck_copy);
}

TEST_F(CacheAlone, DroppingAVictimBreaksItsReservationAndSaysSo) {
  start(1);
  Copy& victim = load();
  Reservation& reservation = needing({&make_datum()});
  ASSERT_TRUE(reserve(reservation));
  agenda.take(Item::room_changed);
  cache->residency.drop(victim);
  EXPECT_FALSE(reservation.is_in_force);
  EXPECT_TRUE(agenda.take(Item::room_changed));
  EXPECT_EQ(cache->arena.longest_free_run(), block);
}

TEST_F(CacheAlone, DroppingAKeptCopyLeavesItsReservationIncomplete) {
  start(2);
  Copy& kept = load();
  Reservation& reservation = needing({kept.datum, &make_datum()});
  ASSERT_TRUE(reserve(reservation));
  ASSERT_TRUE(reservation.is_complete());
  cache->residency.drop(kept);
  EXPECT_FALSE(reservation.is_complete());
}

TEST_F(CacheAlone, ADirtyCopyIsWorthCleaningOnlyWhileItHasNoNextUse) {
  start(3);
  Copy& dead = load(1, never);
  Copy& revived = load(1, never);
  make_dirty(load(1, 50));
  EXPECT_FALSE(agenda.take(Item::copy_worth_cleaning));
  make_dirty(revived);
  make_dirty(dead);
  use(revived, 60);
  EXPECT_TRUE(agenda.take(Item::copy_worth_cleaning));
  EXPECT_EQ(cache->residency.take_copy_worth_cleaning(), &dead);
  EXPECT_EQ(cache->residency.take_copy_worth_cleaning(), nullptr);
}

TEST_F(CacheAlone, AnEqualVictimIsOfferedOnlyWhereASearchWouldTakeItAtOnce) {
  start(2);
  const auto offer = [&](std::size_t blocks) {
    return cache->reserver.equal_victim(blocks * block, cache->policy.now());
  };
  Copy& oldest = load();
  EXPECT_EQ(offer(1), nullptr) << "there is a hole";
  load();
  EXPECT_EQ(offer(1), &oldest);
  EXPECT_EQ(offer(2), nullptr);
  make_dirty(oldest);
  EXPECT_EQ(offer(1), nullptr);
}

TEST_F(CacheAlone, AGuessSparesWhatIsNeededSooner) {
  start(2);
  load(1, 10);
  const Copy& far = load(1, 100);
  Reservation& guess = needing({&make_datum()});
  EXPECT_FALSE(cache->reserver.reserve(guess, {.now = {}, .spares_within = 200}));
  ASSERT_TRUE(cache->reserver.reserve(guess, {.now = {}, .spares_within = 50}));
  EXPECT_THAT(victims_of(guess), ElementsAre(&far));
}

TEST_F(CacheAlone, ALowerTenantEvictsItsOwnCopyAndNotTheOlderOneAboveIt) {
  start(2, {{.name = "low", .quota = 0.5}, {.name = "high", .quota = 0.5, .priority = 1}});
  load(1, {}, 1);
  const Copy& own = load(1, {}, 0);
  Reservation& reservation = needing({&make_datum()}, 0);
  ASSERT_TRUE(reserve(reservation));
  EXPECT_THAT(victims_of(reservation), ElementsAre(&own));
}

TEST_F(CacheAlone, TheOnlyWindowIsFoundHoweverFarItLiesFromTheBestVictims) {
  constexpr std::size_t pairs = 400;
  start(2 * pairs + 2);
  for (std::size_t pair = 0; pair < pairs; ++pair) {
    load();
    hold(load());
  }
  const Copy& young = load();
  const Copy& youngest = load();
  Reservation& reservation = needing({&make_datum(2)});
  ASSERT_TRUE(reserve(reservation));
  EXPECT_THAT(victims_of(reservation), ElementsAre(&young, &youngest));
}

TEST_F(CacheAlone, AWindowIsFoundExactlyWhenTheGrantsLeaveOne) {
  constexpr std::size_t blocks = 700;
  start(blocks);
  std::vector<Copy*> copies;
  while (copies.size() < blocks) copies.push_back(&load());
  for (Copy* copy : copies) hold(*copy);
  std::mt19937 random(1);
  // Long runs of changes with no question let the index lapse.
  for (int round = 0; round < 600; ++round) {
    for (std::size_t changes = round % 100 == 99 ? 2 * blocks : 3; changes > 0; --changes) {
      Copy& copy = *copies[random() % blocks];
      copy.holds > 0 ? unhold(copy) : hold(copy);
    }
    std::size_t widest = 0;
    for (std::size_t run = 0; const Copy* copy : copies) {
      run = copy->holds > 0 ? 0 : run + 1;
      widest = std::max(widest, run);
    }
    ASSERT_FALSE(reserve(needing({&make_datum(widest + 1)}))) << round;
    ASSERT_TRUE(reserve(needing({&make_datum(widest)}))) << round;
    cache->ledger.cancel_all();
  }
}

TEST_F(CacheAlone, OldCrumbsDoNotHideTheBestVictimOfTheRightSize) {
  constexpr std::size_t pairs = 300;
  start(pairs * 9);
  std::vector<Copy*> large;
  while (large.size() < pairs) {
    load();
    large.push_back(&load(8));
  }
  std::ranges::rotate(large, large.begin() + 50);
  for (int age = 0; age < 100; ++age) {
    for (Copy* copy : large) use(*copy);
  }
  Reservation& reservation = needing({&make_datum(8)});
  ASSERT_TRUE(reserve(reservation));
  EXPECT_THAT(victims_of(reservation), ElementsAre(large.front()));
}

TEST_F(CacheAlone, AHeldCopyIsOutOfTheOrderUntilItIsReleased) {
  start(2);
  Copy& farthest = load(1, 90);
  const Copy& nearer = load(1, 50);
  hold(farthest);
  use(farthest, 90);
  EXPECT_EQ(Victims(cache->residency.racks(), {}, cache->policy.now()).next(), &nearer);
  unhold(farthest);
  EXPECT_EQ(Victims(cache->residency.racks(), {}, cache->policy.now()).next(), &farthest);
}

TEST_F(CacheAlone, EachTenantFillsItsOwnShareAndThenEvictsItsOwnOldest) {
  constexpr std::size_t share = 300;
  start(4 * share, std::vector<Tenant>(4, {.quota = 0.25}));
  std::array<const Copy*, 4> oldest = {};
  for (std::size_t index = 0; index < 4 * share; ++index) {
    const auto tenant = static_cast<std::uint8_t>(index % 4);
    const Copy& copy = load(1, {}, tenant);
    ASSERT_EQ(copy.offset / (share * block), 3 - tenant);
    if (index < 4) oldest[tenant] = &copy;
  }
  Reservation& reservation = needing({&make_datum()}, 2);
  ASSERT_TRUE(reserve(reservation));
  EXPECT_THAT(victims_of(reservation), ElementsAre(oldest[2]));
}

TEST_F(CacheAlone, ATenantTakesItsShareBackFromTheOldestCopyThatLiesInIt) {
  constexpr std::size_t blocks = 800;
  start(blocks, {{.reserved = 0.25}, {.reserved = 0}});
  std::vector<const Copy*> copies;
  while (copies.size() < blocks) copies.push_back(&load(1, {}, 1));
  Reservation& reservation = needing({&make_datum()}, 0);
  ASSERT_TRUE(reserve(reservation));
  EXPECT_THAT(victims_of(reservation), ElementsAre(copies[blocks / 4 * 3]));
}

TEST_F(CacheAlone, ManyNeedsEachGetTheNextBestVictim) {
  start(100);
  std::vector<const Copy*> oldest;
  std::vector<Datum*> wanted;
  while (oldest.size() < 100) oldest.push_back(&load());
  oldest.resize(90);
  while (wanted.size() < oldest.size()) wanted.push_back(&make_datum());
  Reservation& reservation = needing(wanted);
  ASSERT_TRUE(reserve(reservation));
  EXPECT_EQ(victims_of(reservation), oldest);
}

}  // namespace
}  // namespace sluice::detail
