#pragma once

#include "broker/config.hpp"
#include "broker/members.hpp"
#include "broker/metrics.hpp"

namespace sluice::broker {

// A running broker, apart from HTTP. Thread-safe.
class Service {
 public:
  using CardReader = std::function<Result<share::Card>()>;

  // `state` must outlive it.
  Service(const Config& config, StateFile& state, CardReader read_card);

  [[nodiscard]] std::shared_ptr<const Config> config() const;
  // Reads the file again. A bad one is logged, and changes nothing.
  void reload();
  // Ends the requests that wait, and the consumers that have joined.
  void close();
  [[nodiscard]] bool can_read_card() const;

  share::Arbiter& arbiter() noexcept { return arbiter_; }
  Members& members() noexcept { return members_; }
  Metrics& metrics() noexcept { return metrics_; }

 private:
  std::vector<share::Consumer> consumers_of(const Config& config);
  share::ArbiterOptions arbiter_options();

  StateFile& state_;
  const CardReader read_card_;
  mutable std::mutex mutex_;  // Guards the pointer below.
  std::shared_ptr<const Config> config_;
  std::stop_source closing_;
  Metrics metrics_;
  std::vector<share::Consumer> first_consumers_;  // Only until both of the next have them.
  share::Arbiter arbiter_;
  Members members_;
};

}  // namespace sluice::broker
