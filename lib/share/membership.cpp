// A consumer that has joined a broker. Its orders come as the lines of one endless answer, and each is
// answered with a request of its own. So the consumer needs no port, and the broker sees at once when its
// process ends.
#include <future>
#include <list>

#include "share/remote.hpp"
#include "share/roster.hpp"

namespace sluice::share::detail {
namespace {

Json failure_json(const Status& failure) {
  return {{"error", to_string(failure.code())}, {"message", failure.message()}};
}

Json holding_json(const Holding& holding) {
  Json json = {{"bytes", holding.bytes}, {"busy", holding.busy}, {"divisible", holding.divisible}};
  if (holding.idle_for) json["idle_seconds"] = in_seconds(std::max(*holding.idle_for, {}));
  return json;
}

class Membership {
 public:
  Membership(std::shared_ptr<const Remote> remote, Consumer consumer)
      : remote_(std::move(remote)), consumer_(std::move(consumer)) {
    check_consumer(consumer_);
    listener_ = std::thread([this, orders = enrol()]() mutable { listen(std::move(orders)); });
  }
  Membership(const Membership&) = delete;
  Membership& operator=(const Membership&) = delete;
  ~Membership() {
    leaving_.request_stop();
    listener_.join();
    if (consumer_.interrupt) interrupt(consumer_);
  }

 private:
  [[nodiscard]] std::unique_ptr<Connection> enrol() const {
    const Json self = {{"name", consumer_.name},
                       {"priority", consumer_.priority},
                       {"exempt", consumer_.exempt},
                       {"restore", static_cast<bool>(consumer_.restore)},
                       {"loads_before_answering", consumer_.loads_before_answering}};
    return remote_->open("POST", "/v1/consumer", self, {}, leaving_.get_token());
  }

  void listen(std::unique_ptr<Connection> orders) {
    constexpr milliseconds between_tries{500};
    do {
      const Status broken = remote_->attempt([&]() -> Status {
        if (!orders) orders = enrol();
        while (true) take(Json::parse(orders->read_line()));
      });
      if (std::exchange(orders, nullptr) && !leaving_.stop_requested()) {
        remote_->report({broken.code(), "'" + consumer_.name + "' will join again: " + broken.message()});
      }
    } while (rest_for(between_tries, leaving_.get_token()));
  }

  // A probe runs beside anything. The other orders run one after another, as they came.
  void take(const Json& order) {
    std::erase_if(running_, [](const auto& each) {
      return each.wait_for(milliseconds(0)) == std::future_status::ready;
    });
    const bool is_probe = order.at("do") == "probe";
    if (order.at("do") == "let_go" && consumer_.interrupt) interrupt(consumer_);
    const auto carry_out = [this, order, before = is_probe ? Running() : last_change_]() mutable {
      if (before.valid()) std::exchange(before, {}).wait();
      if (leaving_.stop_requested()) return;
      // An answer that is lost shows at the broker as one that took too long.
      static_cast<void>(remote_->attempt([&] {
        remote_->call("POST", "/v1/order/" + order.at("id").get<std::string>(), obey(order), {},
                      leaving_.get_token());
        return Status();
      }));
    };
    running_.emplace_back(std::async(std::launch::async, carry_out));
    if (!is_probe) last_change_ = running_.back();
  }

  [[nodiscard]] Json obey(const Json& order) const {
    const milliseconds patience = from_seconds(order.at("patience_seconds"));
    if (order.at("do") == "probe") {
      const Result<Holding> holding = attempt(consumer_.probe, patience);
      return holding ? holding_json(holding.value()) : failure_json(holding.status());
    }
    const std::size_t bytes = order.at("bytes").is_null() ? SIZE_MAX : order.at("bytes").get<std::size_t>();
    Status outcome = Error(Code::invalid_argument, "this client does not know that order");
    if (order.at("do") == "let_go") outcome = attempt(consumer_.let_go, bytes, patience);
    if (order.at("do") == "restore") outcome = attempt(consumer_.restore, bytes, patience);
    return outcome ? Json::object() : failure_json(outcome);
  }

  using Running = std::shared_future<void>;

  const std::shared_ptr<const Remote> remote_;
  const Consumer consumer_;
  std::stop_source leaving_;
  // The listener's own. Destroying them waits for the orders.
  std::list<Running> running_;
  Running last_change_;
  std::thread listener_;
};

}  // namespace

Engagement join(std::shared_ptr<const Remote> remote, Consumer consumer) {
  return std::make_shared<Membership>(std::move(remote), std::move(consumer));
}

}  // namespace sluice::share::detail
