#include "share/remote.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "share/saturating.hpp"

namespace sluice::share::detail {
namespace {

Error refusal_in(const Json& answer) {
  const std::map<std::string, Code> codes = {{"bad_request", Code::invalid_argument},
                                             {"unauthorised", Code::invalid_argument},
                                             {"forbidden", Code::invalid_argument},
                                             {"no_such_lease", Code::unavailable},
                                             {"name_taken", Code::conflict},
                                             {"too_many_requests", Code::busy},
                                             {"closing", Code::cancelled},
                                             {"card_unreadable", Code::device_lost},
                                             {"failed", Code::transfer_failed}};
  const auto name = answer.at("error").get<std::string>();
  const auto message = answer.at("message").get<std::string>();
  if (name != "cannot_be_met") return {codes.contains(name) ? codes.at(name) : Code::io_error, message};
  const Shortage shortage{answer.at("needed_bytes"), answer.at("total_bytes"),
                          minus(answer.at("free_bytes"), answer.at("set_aside_bytes"))};
  return {shortage.needed_bytes > shortage.capacity_bytes ? Code::too_large : Code::out_of_device_memory,
          message,
          {.shortage = shortage}};
}

}  // namespace

Remote::Remote(const std::string& url, ClientOptions options)
    : address_(parse_address(url)), options_(std::move(options)) {
  if (!std::ranges::all_of(options_.token, [](char letter) { return letter > ' ' && letter <= '~'; })) {
    throw Error(Code::invalid_argument, "a token has only printable ASCII characters, and no spaces");
  }
}

std::unique_ptr<Connection> Remote::open(const std::string& method, const std::string& route,
                                         const Json& body, std::chrono::milliseconds wait,
                                         const std::stop_token& stop) const {
  constexpr int ok = 200;
  constexpr std::chrono::milliseconds longest = std::chrono::days(3650);
  const auto patience = std::clamp(wait, {}, longest) + std::clamp(options_.patience, {}, longest);
  auto connection = std::make_unique<Connection>(address_, patience, stop);
  const std::string text = body.is_null() ? "" : body.dump(-1, ' ', false, Json::error_handler_t::replace);
  const int status = connection->send(method, route, options_.token, text);
  if (status == ok) return connection;
  const Json answer = Json::parse(connection->read_body(), nullptr, false);
  if (answer.contains("error") && answer.contains("message")) throw refusal_in(answer);
  throw Error(Code::io_error, fmt::format("{} gave status {}, and is no broker", address_.url, status));
}

Json Remote::call(const std::string& method, const std::string& route, const Json& body,
                  std::chrono::milliseconds wait, const std::stop_token& stop) const {
  return Json::parse(open(method, route, body, wait, stop)->read_body());
}

}  // namespace sluice::share::detail
