// A value is handed to a device, by the host or by a peer that wants its room, step by step.
#include <array>

#include "units/data_rig.hpp"

namespace sluice::detail {
namespace {

using Start = WriteBackStart::Kind;

// The device has agreed to own the value, and the host has yet to hear of that.
class HandOver : public DataRig {
 protected:
  HandOver() {
    datum.attach(replica);
    datum.adopt_mirror(mirror.data(), true);
    datum.end_write(replica, datum.begin_write(&replica));
    datum.end_write_back(replica, datum.begin_write_back(replica, true).version, true);
    EXPECT_EQ(datum.reclaim_mirror(Offer::pressing), Reclaiming::later);
    EXPECT_EQ(datum.answer_mirror_offer(&replica, true), Standing::owner);
    device_has_mail();
  }

  bool device_has_mail() {
    bool any = false;
    for (Mail mail; inbox.try_take(mail);) any = true;
    return any;
  }

  Datum& datum = make_temporary();
  Replica replica{datum, 0};
  std::vector<char> mirror = std::vector<char>(block);
};

TEST_F(HandOver, TheDeviceCannotFillTheMirrorAgainJustToBeClean) {
  EXPECT_EQ(datum.begin_write_back(replica, true).kind, Start::later);
  EXPECT_EQ(datum.reclaim_mirror(Offer::none), Reclaiming::was_evicted);
  EXPECT_TRUE(device_has_mail());
}

TEST_F(HandOver, ItCanOnceTheHostKeepsTheMirrorAfterAll) {
  datum.keep_mirror();
  EXPECT_TRUE(device_has_mail());
  EXPECT_EQ(datum.begin_write_back(replica, true).kind, Start::started);
}

TEST_F(HandOver, ItCanForSomebodyWhoWantsTheValue) {
  EXPECT_EQ(datum.await_mirror(nullptr), Verdict::wait);
  EXPECT_EQ(datum.begin_write_back(replica, true).kind, Start::started);
}

TEST_F(DataRig, AnOwnershipGoesBackToTheDeviceThatGaveItUpOnlyWithANewVersion) {
  Datum& datum = make_datum();
  Replica first(datum, 0);
  Replica second(datum, 1);
  datum.attach(first);
  datum.attach(second);
  const auto write_and_share = [&](Replica& writer, Replica& reader) {
    const std::array<std::uint64_t, 2> links = {1, 1};
    datum.end_write(writer, datum.begin_write(&writer));
    const Source source = datum.begin_fetch(reader, links, false, nullptr);
    datum.end_fetch(reader, source.version, source.kind, true);
  };
  const auto offer = [&](Replica& owner, Replica& heir) {
    EXPECT_EQ(datum.begin_write_back(owner, true).kind, Start::later);
    return datum.answer_offer(&heir, true);
  };
  write_and_share(first, second);
  EXPECT_EQ(offer(first, second), Standing::owner);
  EXPECT_EQ(offer(second, first), Standing::clean);
  EXPECT_EQ(datum.begin_write_back(second, true).kind, Start::started);
  datum.end_write_back(second, datum.version(), true);

  write_and_share(second, first);
  EXPECT_EQ(offer(second, first), Standing::owner);
}

}  // namespace
}  // namespace sluice::detail
