#include "broker/check.hpp"

namespace sluice::broker {

std::string summary_of(const Config& config, const share::Records& records) {
  std::string text;
  const auto row = [&](std::string_view name, const std::string& value) {
    text += fmt::format("{:<14}{}\n", name, tools::printable(value));
  };
  row("listen", fmt::format("{} port {}", config.address, config.port));
  row("token", config.token.empty() ? "none" : fmt::format("{} characters", config.token.size()));
  row("card", config.card);
  row("state", fmt::format("{} (leases: {}, restores owed: {})", config.state.string(), records.leases.size(),
                           records.debts.size()));
  row("settle", tools::format_duration(config.settle));
  row("longest wait", tools::format_duration(config.longest_wait));
  row("longest term", tools::format_duration(config.longest_term));
  for (const FiledConsumer& consumer : config.consumers) {
    row("consumer", fmt::format("'{}' at priority {}{}: {}", consumer.name, consumer.priority,
                                consumer.exempt ? ", exempt" : "", consumer.summary));
  }
  return text;
}

}  // namespace sluice::broker
