// Data for the tests of one layer, with no context and no device.
#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <deque>
#include <vector>

#include "coherence/registry.hpp"
#include "dispatch/agenda.hpp"
#include "memory/host_memory.hpp"
#include "sluice/counters.hpp"

namespace sluice::detail {

using testing::ElementsAre;
using testing::IsEmpty;
using Item = Agenda::Item;

inline constexpr std::size_t block = alignment_bytes;

// The test holds one token for the host and two devices throughout, so their mail stays in the inboxes.
class DataRig : public testing::Test, private Addressee {
 protected:
  DataRig() {
    token_.try_take();
    herald_.add_host(unread_);
    herald_.add_device(inbox);
    herald_.add_device(unread_);
  }

  // Its value is in its home on the host.
  Datum& make_datum(std::size_t blocks = 1) {
    std::vector<char>& home = homes_.emplace_back(blocks * block);
    return data_.emplace_back(Shape(Home::host, home.size(), herald_.shared_details()), home.data());
  }
  Datum& make_temporary() {
    return data_.emplace_back(Shape(Home::none, block, herald_.shared_details()), nullptr);
  }

  Lifeline lifeline;
  Agenda agenda;
  Counters counters;
  HostMemory host_memory{{}, lifeline};

 private:
  void read_mail() override {}

  Lifetime lifetime_;
  Registry registry_;
  Herald herald_{lifetime_, registry_};
  Token token_;
  Inbox unread_{token_, *this, lifeline};
  std::deque<std::vector<char>> homes_;
  std::deque<Datum> data_;
  Scope scope_;

 protected:
  Inbox inbox{token_, *this, lifeline};
};

}  // namespace sluice::detail
