// The streams of grants, on a back end that cannot wait for a whole device.
#include <gmock/gmock.h>

#include <new>
#include <set>

#include "support/forwarder.hpp"
#include "support/rig.hpp"

namespace sluice::test {
namespace {

class Remembering final : public Forwarder {
 public:
  using Forwarder::Forwarder;

  bool remember_stream(Stream stream) override {
    if (has_no_memory) throw std::bad_alloc();
    remembered.insert(stream.handle);
    return true;
  }
  void forget_stream(Stream stream) override {
    ASSERT_TRUE(remembered.contains(stream.handle));
    remembered.erase(remembered.find(stream.handle));
  }
  Result<Event> record(Stream stream) override {
    if (cannot_record) throw std::bad_alloc();
    covered.push_back(stream.handle);
    return Forwarder::record(stream);
  }
  Result<Event> record_all() override {
    covered.insert(covered.end(), remembered.begin(), remembered.end());
    return Forwarder::record_all();
  }

  bool has_no_memory = false;
  bool cannot_record = false;
  std::multiset<void*> remembered;
  std::vector<void*> covered;  // By an event.
};

class GuestStreams : public Rig {
 protected:
  GuestStreams() {
    ++devices;
    context->add_device(std::move(unadded), {.capacity_bytes = block});
    grant = context->acquire_blocking(Place::device(0), {}).value();
  }

  std::unique_ptr<Remembering> unadded = std::make_unique<Remembering>(sim.add_device());
  Remembering& backend = *unadded;
  const Stream stream = backend.compute_stream(0);
  Grant grant;
};

TEST_F(GuestStreams, AStreamIsRememberedOnceHoweverOftenItIsOrdered) {
  for (int step = 0; step < 3; ++step) grant.order(stream);
  EXPECT_THAT(backend.remembered, ElementsAre(stream.handle));
  grant.release(stream);
  EXPECT_THAT(backend.remembered, IsEmpty());
}

TEST_F(GuestStreams, AStreamThatCannotBeRecordedIsStillCovered) {
  grant.order(stream);
  backend.cannot_record = true;
  grant.release(stream, [](const Status&) {});
  EXPECT_THAT(backend.covered, ElementsAre(stream.handle));
  EXPECT_THAT(backend.remembered, IsEmpty());
}

TEST_F(GuestStreams, AStreamThatCannotBeRememberedIsStillCovered) {
  backend.has_no_memory = true;
  grant.order(stream);
  grant.fail("it gave up");
  EXPECT_THAT(backend.covered, ElementsAre(stream.handle));
  EXPECT_TRUE(context->acquire_blocking(Place::device(0), {}));
}

TEST_F(GuestStreams, IfNothingCanCoverAStreamItsDeviceIsLost) {
  backend.has_no_memory = backend.cannot_record = true;
  grant.order(stream);
  grant.fail("it gave up");
  EXPECT_EQ(context->acquire_blocking(Place::device(0), {}).status().code(), Code::device_lost);
}

}  // namespace
}  // namespace sluice::test
