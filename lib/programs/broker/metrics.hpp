#pragma once

#include <prometheus/counter.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>

#include "sluice/share/arbiter.hpp"

namespace sluice::broker {

// How a request for a lease ended.
enum class Outcome : std::uint8_t { granted, refused, crowded_out, withdrawn, failed };

// What /metrics gives. Thread-safe.
class Metrics {
 public:
  Metrics();

  void count(Outcome outcome, std::chrono::duration<double> waited);
  void count(share::Event::Kind kind);
  void count_release();
  void count_reload(bool worked);

  // In Prometheus's text format.
  [[nodiscard]] std::string text(const Result<share::Overview>& now, bool is_saved) const;

 private:
  prometheus::Registry registry_;
  std::vector<prometheus::Counter*> outcomes_;
  std::vector<prometheus::Counter*> events_;
  std::vector<prometheus::Counter*> reloads_;
  prometheus::Counter& releases_;
  prometheus::Histogram& waits_;
};

}  // namespace sluice::broker
