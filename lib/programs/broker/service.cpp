#include "broker/service.hpp"

#include "broker/log.hpp"

namespace sluice::broker {
namespace {

// Half a file is not applied: one that moved to loopback and dropped its token would leave the old port open.
void check_changes(const Config& now, const Config& next) {
  const auto require_same = [](bool is_same, const char* key) {
    if (!is_same) {
      throw Error(Code::invalid_argument, fmt::format("'{}' has changed, which needs a restart", key));
    }
  };
  require_same(now.address == next.address && now.port == next.port, "listen");
  require_same(now.card == next.card, "card");
  require_same(now.state == next.state, "state");
}

void log_event(const share::Event& event) {
  using enum share::Event::Kind;
  const bool is_as_planned = event.kind == yielded || event.kind == restored || event.kind == saved;
  (is_as_planned ? log_info : log_warning)(event.message);
}

}  // namespace

Service::Service(const Config& config, StateFile& state, CardReader read_card)
    : state_(state),
      read_card_(std::move(read_card)),
      config_(std::make_shared<Config>(config)),
      first_consumers_(consumers_of(config)),
      arbiter_(read_card_, first_consumers_, arbiter_options()),
      members_(arbiter_, std::move(first_consumers_)) {
  std::ranges::for_each(config.warnings, log_warning);
}

std::vector<share::Consumer> Service::consumers_of(const Config& config) {
  std::vector<share::Consumer> consumers;
  for (const FiledConsumer& filed : config.consumers) {
    share::Consumer& consumer = consumers.emplace_back(filed.make(state_, closing_.get_token()));
    consumer.name = filed.name;
    consumer.priority = filed.priority;
    consumer.exempt = filed.exempt;
  }
  return consumers;
}

share::ArbiterOptions Service::arbiter_options() {
  constexpr std::size_t most_waiting = 48;
  return {.settle = config_->settle,
          .records = state_.records(),
          .save = [this](const share::Records& records) { return state_.save(records); },
          .most_waiting = most_waiting,
          .on_event =
              [this](const share::Event& event) {
                metrics_.count(event.kind);
                log_event(event);
              }};
}

std::shared_ptr<const Config> Service::config() const {
  const std::lock_guard lock(mutex_);
  return config_;
}

void Service::reload() try {
  const std::shared_ptr<const Config> now = config();
  const auto next = std::make_shared<const Config>(read_config(now->source));
  check_changes(*now, *next);
  members_.set_filed(consumers_of(*next));
  arbiter_.set_settle(next->settle);
  {
    const std::lock_guard lock(mutex_);
    config_ = next;
  }
  metrics_.count_reload(true);
  std::ranges::for_each(next->warnings, log_warning);
  log_info(
      fmt::format("reloaded {}; consumers in it: {}", next->source.path.string(), next->consumers.size()));
} catch (const std::exception& error) {
  metrics_.count_reload(false);
  log_warning(fmt::format("not reloaded, and the settings stay as they were: {}", error.what()));
}

void Service::close() {
  arbiter_.close();
  members_.close();
  closing_.request_stop();
}

bool Service::can_read_card() const {
  const Result<share::Card> card = read_card_();
  return card && card->source != share::Source::none;
}

}  // namespace sluice::broker
