#include "broker/consumers.hpp"

#include <atomic>

#include "broker/log.hpp"

namespace sluice::broker {
namespace {

using std::chrono::milliseconds;

// Reads the answers to one consumer's probes. It warns once, since the next answer will be much the same.
class AnswerReader {
 public:
  explicit AnswerReader(std::optional<std::size_t> size_bytes) : size_bytes_(size_bytes) {}

  share::Holding operator()(const Answer& answer) const {
    if (size_bytes_) return {.bytes = answer.succeeded ? *size_bytes_ : 0};
    answer.check();
    const std::string text(tools::trimmed(answer.text));
    try {
      Fields fields = text.starts_with('{') ? Fields::parse(text) : Fields(Json{{"bytes", text}});
      const share::Holding holding = holding_in(fields);
      if (!fields.warnings().empty() && !has_warned_->exchange(true)) {
        log_warning(fmt::format("the answer of {}: {}", answer.subject, fields.warnings().front()));
      }
      return holding;
    } catch (const Error& error) {
      throw Error(Code::task_failed,
                  fmt::format("the answer of {} makes no sense: {}", answer.subject, error.what()));
    }
  }

 private:
  std::optional<std::size_t> size_bytes_;
  std::shared_ptr<std::atomic<bool>> has_warned_ = std::make_shared<std::atomic<bool>>(false);
};

template <class Order>
void set_orders(share::Consumer& consumer, const auto& ways, const std::stop_token& closing, Order order) {
  if (ways.let_go) {
    consumer.let_go = [order, closing, way = *ways.let_go](std::size_t bytes, milliseconds patience) {
      order(way, bytes, {patience, closing});
      return Status();
    };
  }
  if (ways.restore) set_restore(consumer, std::bind_front(order, *ways.restore));
}

}  // namespace

void set_restore(share::Consumer& consumer, std::function<void(std::size_t, const Patience&)> restore) {
  struct Latest {
    std::mutex mutex;
    std::stop_source interruption;
  };
  const auto latest = std::make_shared<Latest>();
  consumer.restore = [latest, restore = std::move(restore)](std::size_t most_bytes, milliseconds patience) {
    const std::stop_source own;
    {
      const std::lock_guard lock(latest->mutex);
      latest->interruption = own;
    }
    restore(most_bytes, {patience, own.get_token()});
    return Status();
  };
  consumer.interrupt = [latest] {
    const std::lock_guard lock(latest->mutex);
    latest->interruption.request_stop();
  };
}

share::Holding holding_in(Fields& answer) {
  return {Fields::required("bytes", answer.card_size("bytes")), answer.flag("busy"), answer.flag("divisible"),
          answer.seconds("idle_seconds", std::chrono::years(100))};
}

Json bytes_json(std::size_t bytes) { return bytes == SIZE_MAX ? Json() : Json(bytes); }

share::Consumer http_consumer(const Ways<Url>& routes, std::optional<std::size_t> size_bytes,
                              const std::stop_token& closing) {
  share::Consumer consumer;
  consumer.probe = [url = routes.probe, read = AnswerReader(size_bytes)](milliseconds patience) {
    return read(call(url, std::nullopt, {patience}));
  };
  set_orders(consumer, routes, closing, [](const Url& url, std::size_t bytes, const Patience& patience) {
    call(url, to_text({{"bytes", bytes_json(bytes)}}), patience).check();
  });
  return consumer;
}

share::Consumer command_consumer(const Ways<Command>& commands, std::optional<std::size_t> size_bytes) {
  share::Consumer consumer;
  consumer.probe = [command = commands.probe, read = AnswerReader(size_bytes)](milliseconds patience) {
    share::Holding holding = read(call(command, true, {patience}));
    holding.divisible = false;  // A command is not told how much.
    return holding;
  };
  set_orders(consumer, commands, {},
             [](const Command& command, std::size_t /*bytes*/, const Patience& patience) {
               call(command, false, patience).check();
             });
  return consumer;
}

}  // namespace sluice::broker
