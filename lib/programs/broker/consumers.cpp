#include "broker/consumers.hpp"

#include "broker/fields.hpp"

namespace sluice::broker {
namespace {

using std::chrono::milliseconds;

share::Holding holding_from(const Answer& answer, std::optional<std::size_t> size_bytes) {
  if (size_bytes) return {.bytes = answer.succeeded ? *size_bytes : 0};
  answer.check();
  constexpr const char* blank = " \t\r\n";
  const std::size_t first = answer.text.find_first_not_of(blank);
  const std::string text = first == std::string::npos
                               ? ""
                               : answer.text.substr(first, answer.text.find_last_not_of(blank) + 1 - first);
  try {
    if (!text.starts_with('{')) return {.bytes = tools::parse_size(text)};
    Fields fields = Fields::parse(text);
    return {Fields::required("bytes", fields.size("bytes")), fields.flag("busy"), fields.flag("divisible"),
            fields.seconds("idle_seconds", std::chrono::years(100))};
  } catch (const Error& error) {
    throw Error(Code::task_failed,
                fmt::format("the answer of {} makes no sense: {}", answer.subject, error.what()));
  }
}

auto posting_to(const Url& url) {
  return [url](std::size_t bytes, milliseconds patience) {
    call(url, to_text({{"bytes", bytes == SIZE_MAX ? Json() : Json(bytes)}}), patience).check();
    return Status();
  };
}

auto running(const Command& command) {
  return [command](std::size_t /*bytes*/, milliseconds patience) {
    call(command, false, patience).check();
    return Status();
  };
}

}  // namespace

share::Consumer http_consumer(const Ways<Url>& routes, std::optional<std::size_t> size_bytes) {
  share::Consumer consumer;
  consumer.probe = [url = routes.probe, size_bytes](milliseconds patience) {
    return holding_from(call(url, std::nullopt, patience), size_bytes);
  };
  if (routes.let_go) consumer.let_go = posting_to(*routes.let_go);
  if (routes.restore) consumer.restore = posting_to(*routes.restore);
  return consumer;
}

share::Consumer command_consumer(const Ways<Command>& commands, std::optional<std::size_t> size_bytes) {
  share::Consumer consumer;
  consumer.probe = [command = commands.probe, size_bytes](milliseconds patience) {
    share::Holding holding = holding_from(call(command, true, patience), size_bytes);
    holding.divisible = false;  // A command is not told how much.
    return holding;
  };
  if (commands.let_go) consumer.let_go = running(*commands.let_go);
  if (commands.restore) consumer.restore = running(*commands.restore);
  return consumer;
}

}  // namespace sluice::broker
