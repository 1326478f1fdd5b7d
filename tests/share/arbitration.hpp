#pragma once

#include <condition_variable>
#include <future>
#include <map>

#include "sluice/share.hpp"
#include "support/rig.hpp"

namespace sluice::test {

using namespace std::chrono_literals;
using share::Decision;
using share::LeaseRequest;

// A card of 16 MiB, and consumers that are rows of a table. Sizes are in MiB.
class Arbitration : public testing::Test {
 protected:
  struct Fake {
    std::size_t held = 0;
    int priority = 0;
    std::chrono::seconds idle = {};
    bool busy = false;
    bool exempt = false;
    bool restores = false;
    bool divisible = false;
    bool answers = true;
    bool obeys = true;
    int timeouts = 0;  // Before it obeys.
    bool loads_late = false;
    std::size_t keeps = 0;  // After it has said yes.
    bool loads_before_answering = false;
    bool hangs_in_restore = false;  // Until that is set back, or it is interrupted.
    bool hangs_in_let_go = false;
    bool can_be_interrupted = false;
    bool is_interrupted = false;
    Code refusal = Code::busy;
    std::size_t frees_after_answering = 0;
  };

  void start(const std::map<std::string, Fake>& all,
             share::ArbiterOptions options = {.settle = 30ms, .poll = 1ms}) {
    arbiter.reset();
    fakes = all;
    std::vector<share::Consumer> consumers;
    for (const auto& [name, fake] : all) consumers.push_back(consumer_for(name, fake));
    const auto read_card = [this] {
      const std::lock_guard lock(mutex);
      if (std::this_thread::get_id() != tester) ++looks;
      called.notify_all();
      std::size_t used = strangers;
      for (const auto& [name, fake] : fakes) used += fake.held;
      return share::Card{
          .source = share::Source::nvml, .total_bytes = 16 * MiB, .free_bytes = (16 - used) * MiB};
    };
    options.on_event = [this](const share::Event& event) { meanwhile([&] { events.push_back(event); }); };
    arbiter.emplace(read_card, std::move(consumers), std::move(options));
  }

  share::Consumer consumer_for(const std::string& name, const Fake& first) {
    share::Consumer consumer{name, first.priority, first.exempt};
    consumer.probe = [this, name](auto /*patience*/) {
      const std::lock_guard lock(mutex);
      Fake& fake = fakes.at(name);
      if (!fake.answers) throw std::runtime_error("no answer");
      const share::Holding holding{fake.held * MiB, fake.busy, fake.divisible, fake.idle};
      fake.held -= std::exchange(fake.frees_after_answering, 0);
      return holding;
    };
    consumer.let_go = [this, name](std::size_t bytes, auto /*patience*/) {
      if (Status ended = hang("-" + name, &Fake::hangs_in_let_go); !ended) return ended;
      return note("-" + name, name,
                  [&](Fake& fake) { return fake.divisible ? fake.held - bytes / MiB : fake.keeps; });
    };
    consumer.loads_before_answering = first.loads_before_answering;
    if (first.can_be_interrupted) {
      consumer.interrupt = [this, name] { meanwhile([&] { fakes.at(name).is_interrupted = true; }); };
    }
    if (!first.restores) return consumer;
    consumer.restore = [this, name, whole = first.held](std::size_t most_bytes, auto /*patience*/) {
      if (Status ended = hang("+" + name, &Fake::hangs_in_restore); !ended) return ended;
      return note("+" + name, name,
                  [&](Fake& fake) { return fake.loads_late ? 0 : std::min(whole, most_bytes / MiB); });
    };
    return consumer;
  }

  Status hang(const std::string& call, bool Fake::* hangs) {
    std::unique_lock lock(mutex);
    Fake& fake = fakes.at(call.substr(1));
    if (!(fake.*hangs)) return {};
    calls.push_back(call + " hangs");
    called.notify_all();
    called.wait(lock,
                [&] { return !(fake.*hangs) || (hangs == &Fake::hangs_in_restore && fake.is_interrupted); });
    return hangs == &Fake::hangs_in_restore && std::exchange(fake.is_interrupted, false)
               ? Error(Code::cancelled, "interrupted")
               : Status();
  }

  template <class Next>
  Status note(const std::string& call, const std::string& name, Next next) {
    const std::lock_guard lock(mutex);
    calls.push_back(call);
    called.notify_all();
    Fake& fake = fakes.at(name);
    if (fake.timeouts-- > 0) return Error(Code::timed_out, "it took too long");
    if (!fake.obeys) return Error(fake.refusal, "it said no");
    fake.held = next(fake);
    return {};
  }

  void meanwhile(const std::function<void()>& change) {
    const std::lock_guard lock(mutex);
    change();
    called.notify_all();
  }

  share::Event await_event(share::Event::Kind kind) {
    std::unique_lock lock(mutex);
    called.wait(lock, [&] { return std::ranges::count(events, kind, &share::Event::kind) > 0; });
    return *std::ranges::find(events, kind, &share::Event::kind);
  }

  std::vector<std::string> first_calls(std::size_t count) {
    std::unique_lock lock(mutex);
    called.wait(lock, [&] { return calls.size() >= count; });
    return calls;
  }
  // Returns when other threads have read the card a few more times, or have called a consumer.
  void await_looks() {
    std::unique_lock lock(mutex);
    called.wait(lock, [&, enough = looks + 4, before = calls.size()] {
      return looks >= enough || calls.size() > before;
    });
  }
  std::vector<std::string> calls_so_far() { return first_calls(0); }

  // One that should be met waits as long as it takes, and one that should not gives up soon.
  Decision ask(std::size_t mib, int priority, std::chrono::milliseconds wait = 200s,
               const std::string& holder = "job") {
    return arbiter->lease({holder, mib * MiB, priority, false, wait});
  }
  std::future<Decision> ask_later(const LeaseRequest& request, std::size_t place_in_all) {
    auto decision = std::async(std::launch::async, [this, request] { return arbiter->lease(request); });
    while (arbiter->overview()->waiting < place_in_all) std::this_thread::yield();
    return decision;
  }

  static constexpr std::chrono::milliseconds soon = 50ms;
  std::mutex mutex;
  std::condition_variable called;
  std::map<std::string, Fake> fakes;
  std::size_t strangers = 0;
  const std::thread::id tester = std::this_thread::get_id();
  std::size_t looks = 0;
  std::vector<std::string> calls;
  std::vector<share::Event> events;
  std::optional<share::Arbiter> arbiter;
};

}  // namespace sluice::test
