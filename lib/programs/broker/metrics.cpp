#include "broker/metrics.hpp"

#include <prometheus/gauge.h>
#include <prometheus/text_serializer.h>

#include "common/text.hpp"

namespace sluice::broker {
namespace {

auto& family(auto builder, prometheus::Registry& registry, const std::string& name, const std::string& help) {
  return builder.Name("sluice_broker_" + name).Help(help).Register(registry);
}

// Each starts at 0, so that a rate can be taken of its first rise.
std::vector<prometheus::Counter*> counters(prometheus::Registry& registry, const std::string& name,
                                           const std::string& help, const std::string& label,
                                           const std::vector<std::string>& values) {
  auto& all = family(prometheus::BuildCounter(), registry, name, help);
  std::vector<prometheus::Counter*> each;
  for (const std::string& value : values) each.push_back(&all.Add({{label, value}}));
  return each;
}

void add_gauge(prometheus::Registry& registry, const std::string& name, const std::string& help,
               std::size_t value, const std::map<std::string, std::string>& labels = {}) {
  family(prometheus::BuildGauge(), registry, name, help).Add(labels).Set(static_cast<double>(value));
}

void add_gauges(prometheus::Registry& registry, const share::Overview& now) {
  std::size_t leased_bytes = 0;
  for (const share::Lease& lease : now.leases) leased_bytes += lease.bytes;
  add_gauge(registry, "total_bytes", "All the card's memory", now.total_bytes);
  add_gauge(registry, "free_bytes", "The card's own free figure", now.free_bytes);
  add_gauge(registry, "set_aside_bytes", "Free memory that is leased, or kept for a restore",
            now.set_aside_bytes);
  add_gauge(registry, "untracked_bytes", "Memory in use by no consumer or lease", now.untracked_bytes);
  add_gauge(registry, "leased_bytes", "The size of all live leases", leased_bytes);
  add_gauge(registry, "leases", "Live leases", now.leases.size());
  add_gauge(registry, "waiting_requests", "Requests that wait for a lease", now.waiting);
  for (const share::Belief& each : now.consumers) {
    const std::map<std::string, std::string> who = {{"consumer", tools::printable(each.name)}};
    add_gauge(registry, "consumer_bytes", "What a consumer holds", each.bytes, who);
    add_gauge(registry, "consumer_busy", "1 if it cannot yield", each.busy ? 1 : 0, who);
    add_gauge(registry, "consumer_failing", "1 if its last probe or restore failed",
              each.failure.empty() ? 0 : 1, who);
  }
}

}  // namespace

// The labels are in the order of their enumerations.
Metrics::Metrics()
    : outcomes_(counters(registry_, "requests_total", "Requests for a lease, by how they ended", "outcome",
                         {"granted", "refused", "crowded_out", "withdrawn", "failed"})),
      events_(
          counters(registry_, "events_total", "What befell consumers, leases and the state file", "kind",
                   {"yielded", "not_yielded", "restored", "not_restored", "expired", "unsaved", "saved"})),
      reloads_(counters(registry_, "reloads_total", "Readings of the file on SIGHUP", "outcome",
                        {"refused", "applied"})),
      releases_(family(prometheus::BuildCounter(), registry_, "releases_total", "Leases that were released")
                    .Add({})),
      waits_(
          family(prometheus::BuildHistogram(), registry_, "wait_seconds", "How long granted requests waited")
              .Add({}, prometheus::Histogram::BucketBoundaries{0.01, 0.1, 0.5, 1, 2, 5, 15, 60, 300})) {}

void Metrics::count(Outcome outcome, std::chrono::duration<double> waited) {
  outcomes_.at(static_cast<std::size_t>(outcome))->Increment();
  if (outcome == Outcome::granted) waits_.Observe(waited.count());
}

void Metrics::count(share::Event::Kind kind) { events_.at(static_cast<std::size_t>(kind))->Increment(); }
void Metrics::count_release() { releases_.Increment(); }
void Metrics::count_reload(bool worked) { reloads_.at(worked ? 1 : 0)->Increment(); }

// The gauges are made anew each time, so a consumer that has gone leaves none behind.
std::string Metrics::text(const Result<share::Overview>& now, bool is_saved) const {
  prometheus::Registry gauges;
  add_gauge(gauges, "card_readable", "1 if the card's memory can be read", now ? 1 : 0);
  add_gauge(gauges, "state_saved", "1 if the state file is up to date", is_saved ? 1 : 0);
  if (now) add_gauges(gauges, now.value());
  const prometheus::TextSerializer serializer;
  return serializer.Serialize(registry_.Collect()) + serializer.Serialize(gauges.Collect());
}

}  // namespace sluice::broker
