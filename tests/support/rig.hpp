// A deterministic bench for the design's rules: simulated devices, no threads, and data of whole blocks.
#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cstring>
#include <deque>
#include <memory>
#include <optional>
#include <ostream>
#include <string>
#include <vector>

#include "sluice/simulator.hpp"
#include "sluice/sluice.hpp"

namespace sluice {

inline std::ostream& operator<<(std::ostream& out, Code code) { return out << to_string(code); }

}  // namespace sluice

namespace sluice::test {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using Fault = Simulator::Fault;
using Work = Simulator::Work;

inline constexpr std::size_t block = 256;
inline constexpr std::size_t always = 1'000'000;  // As a number of faults.
inline constexpr SimulatedDeviceOptions without_mapping{.resizes_in_place = false};

// The error that `action` throws.
template <class Action>
Status thrown_by(Action action) {
  try {
    action();
  } catch (const Error& error) {
    return error;
  }
  return {};
}

// What became of a request.
struct Outcome {
  [[nodiscard]] bool ended() const { return status.has_value(); }
  [[nodiscard]] bool ok() const { return status && status->ok(); }
  [[nodiscard]] std::optional<Code> code() const {
    return status ? std::optional(status->code()) : std::nullopt;
  }
  [[nodiscard]] const Error& error() const { return status->error(); }
  [[nodiscard]] std::string message() const { return status ? status->message() : "not ended"; }
  Done done() {
    return [this](const Status& result) {
      EXPECT_FALSE(ended()) << "a second callback";
      status = result;
    };
  }

  Ticket ticket;
  bool launched = false;
  std::vector<int> saw;  // The first byte of each flow, when the kernel ran.
  std::optional<Status> status;
  Grant grant;
};

// Buffers and outcomes are declared before the context, so they outlive it.
class Rig : public testing::Test {
 protected:
  Rig() { restart({}); }

  void restart(ContextOptions options) {
    options.progress = Progress::poll;
    context.emplace(std::move(options));
  }

  void TearDown() override {
    for (std::size_t index = 0; index < devices; ++index) {
      for (const Work work : {Work::upload, Work::download, Work::peer, Work::kernel}) {
        sim.resume(index, work);
      }
    }
    if (context) settle();
    context.reset();
    for (std::size_t index = 0; index < devices; ++index) EXPECT_EQ(sim.allocated_bytes(index), 0);
  }

  Place add_device(std::size_t blocks, const SimulatedDeviceOptions& hardware = {},
                   DeviceOptions options = {.lookahead = 1}) {
    ++devices;
    options.capacity_bytes = blocks * block;
    return context->add_device(sim.add_device(hardware), options);
  }

  Data wrap(const std::string& name, int value = 0, std::size_t blocks = 1) {
    std::vector<char>& buffer = buffers.emplace_back(blocks * block, static_cast<char>(value));
    return context->wrap(buffer.data(), buffer.size(), name);
  }

  // Data that have each been overwritten on `device`, oldest first, with the values 1, 2, 3...
  std::vector<Data> dirty(Place device, int count) {
    std::vector<Data> data;
    for (int index = 0; index < count; ++index) {
      data.push_back(wrap("dirty" + std::to_string(index)));
      set(device, data.back(), index + 1);
    }
    return data;
  }

  // The same for temporaries.
  std::vector<Data> temporaries(Place place, int count, std::size_t blocks = 1) {
    std::vector<Data> data;
    for (int index = 0; index < count; ++index) {
      data.push_back(context->temporary(blocks * block, "t" + std::to_string(index)));
      set(place, data.back(), index + 1);
    }
    return data;
  }

  // Runs until nothing more can happen, auditing after every step.
  void settle() {
    for (int step = 0, quiet = 0; quiet < 4; ++step) {
      ASSERT_LT(step, 1'000'000) << "the context spins";
      const auto before = std::pair(sim.now(), progress());
      context->poll();
      ASSERT_THAT(context->audit(), IsEmpty());
      quiet = before == std::pair(sim.now(), progress()) ? quiet + 1 : 0;
    }
  }

  // Submits a task whose kernel notes what it sees, and then fills `output_bytes` of its last flow with
  // `value`.
  Outcome& submit(Place place, Flows flows, int value = 0, std::size_t output_bytes = 0,
                  const RequestOptions& options = {}) {
    Outcome& outcome = outcomes.emplace_back();
    const auto body = [&outcome, count = flows.size(), value, output_bytes](const Launch& on) {
      outcome.launched = true;
      std::vector<char*> addresses;
      for (std::size_t flow = 0; flow < count; ++flow) addresses.push_back(on.data<char>(flow));
      const auto kernel = [&outcome, addresses, value, output_bytes] {
        for (const char* address : addresses) outcome.saw.push_back(address ? *address : -1);
        if (output_bytes > 0) std::memset(addresses.back(), value, output_bytes);
      };
      if (on.stream().handle) {
        Simulator::launch(on.stream(), std::chrono::microseconds(1), kernel);
      } else {
        kernel();
      }
    };
    outcome.ticket = context->submit(place, flows, body, outcome.done(), options);
    return outcome;
  }

  Outcome& run(Place place, Flows flows, int value = 0, std::size_t output_bytes = 0,
               const RequestOptions& options = {}) {
    Outcome& outcome = submit(place, flows, value, output_bytes, options);
    settle();
    return outcome;
  }

  void set(Place place, const Data& data, int value) {
    ASSERT_TRUE(run(place, {write(data)}, value, data.size_bytes()).ok());
  }

  int value_at(Place place, const Data& data) {
    const Outcome& outcome = run(place, {read(data)});
    EXPECT_TRUE(outcome.ok()) << outcome.message();
    return outcome.saw.empty() ? -1 : outcome.saw.front();
  }

  // Acquires, and keeps the grant in the outcome.
  Outcome& hold(Place place, Flows flows, const RequestOptions& options = {}) {
    Outcome& outcome = outcomes.emplace_back();
    const auto keep = [&outcome](Result<Grant> grant) {
      outcome.done()(grant.status());
      if (grant) outcome.grant = std::move(*grant);
    };
    outcome.ticket = context->acquire(place, flows, keep, options);
    settle();
    return outcome;
  }

  void release(Outcome& holder) {
    holder.grant.release_now();
    settle();
  }

  // Starts a request that takes a Done, and settles.
  template <class Start>
  Outcome& request(Start start) {
    Outcome& outcome = outcomes.emplace_back();
    outcome.ticket = start(outcome.done());
    settle();
    return outcome;
  }
  Outcome& flush(const Data& data) {
    return request([&](Done done) { return context->flush(data, std::move(done)); });
  }
  Outcome& retire(const Data& data, Retire how) {
    return request([&](Done done) { return context->retire(data, how, std::move(done)); });
  }
  Outcome& prefetch(Place place, Flow flow) {
    return request([&](Done done) { return context->prefetch(place, {flow}, std::move(done)); });
  }
  Outcome& resize(Place device, std::size_t blocks) {
    return request([&](Done done) { return context->set_capacity(device, blocks * block, std::move(done)); });
  }

  void resume(std::size_t device, Work work) {
    sim.resume(device, work);
    settle();
  }

  bool is_on(Place place, const Data& data) { return context->missing_bytes(place, {read(data)}) == 0; }
  Counters counters(Place device) { return context->counters(device); }
  Usage usage(Place device) { return context->usage(device); }

  static constexpr Place host = Context::host();
  Simulator sim{{.link_bytes_per_second = 1e9}};
  std::size_t devices = 0;
  std::deque<std::vector<char>> buffers;
  std::deque<Outcome> outcomes;
  std::optional<Context> context;

 private:
  std::uint64_t progress() {
    const HostUsage tiers = context->host_usage();
    std::uint64_t sum = tiers.disk_read_bytes + tiers.disk_written_bytes + tiers.failed_disk_copies;
    for (std::uint32_t index = 0; index < context->device_count(); ++index) {
      const Counters each = counters(Place::device(index));
      sum += each.tasks + each.write_backs + each.failed_copies + each.misses;
    }
    return sum;
  }
};

}  // namespace sluice::test
