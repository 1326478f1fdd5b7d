// How soon the end of a kernel is noticed: a chain of kernels, each submitted from the last one's `done`.
#include <chrono>

#include "measure/chain.hpp"
#include "micro/busy_neighbours.hpp"
#include "micro/free_backend.hpp"
#include "micro/suites.hpp"

namespace sluice::bench {
namespace {

// Like a card, it takes none of the host's processors, and cannot wake the thread that polls it.
class TimedBackend final : public FreeBackend {
 public:
  void launch(Clock::duration duration) { busy_until_ = std::max(busy_until_, Clock::now()) + duration; }
  Result<Event> record(Stream /*stream*/) override { return Event(busy_until_.time_since_epoch().count()); }
  Result<bool> query(Event event) override { return Event(Clock::now().time_since_epoch().count()) >= event; }

 private:
  Clock::time_point busy_until_;
};

void time_chain(benchmark::State& state, std::unique_ptr<Backend> backend,
                const std::function<void(const Launch&)>& kernel) {
  constexpr std::size_t links = 200;
  Context context;
  const Place device = context.add_device(std::move(backend), {.capacity_bytes = MiB});
  while (state.KeepRunningBatch(links)) {
    state.SetIterationTime(links * tools::seconds_per_link(context, device, links, kernel));
  }
}

void chain_on_polled_device(benchmark::State& state) {
  auto backend = std::make_unique<TimedBackend>();
  TimedBackend& timed = *backend;
  time_chain(state, std::move(backend),
             [&](const Launch&) { timed.launch(std::chrono::microseconds(state.range(0))); });
}

void chain_on_host_device(benchmark::State& state) {
  time_chain(state, host_device(), [duration = std::chrono::microseconds(state.range(0))](const Launch& on) {
    host_launch(on.stream(), [duration] {
      for (const auto end = Clock::now() + duration; Clock::now() < end;) {
      }
    });
  });
}

}  // namespace

void register_latency() {
  for (auto* polled : {add("chain/polled", chain_on_polled_device),
                       add("crowded/chain/polled", beside_busy_neighbours, chain_on_polled_device)}) {
    polled->Arg(5)->Arg(50)->Arg(500)->Arg(2000)->UseManualTime()->Unit(benchmark::kMicrosecond);
  }
  for (auto* host : {add("chain/host", chain_on_host_device),
                     add("crowded/chain/host", beside_busy_neighbours, chain_on_host_device)}) {
    host->Arg(50)->UseManualTime()->Unit(benchmark::kMicrosecond);
  }
}

}  // namespace sluice::bench
