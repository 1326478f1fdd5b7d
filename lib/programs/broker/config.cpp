#include "broker/config.hpp"

#include <arpa/inet.h>

#include <algorithm>
#include <charconv>

#include "broker/consumers.hpp"
#include "broker/files.hpp"
#include "broker/section.hpp"

namespace sluice::broker {
namespace {

std::pair<std::string, int> parse_listen(const std::string& text) {
  const std::size_t colon = text.rfind(':');
  std::string address = text.substr(0, colon);
  if (address.starts_with('[') && address.ends_with(']')) address = address.substr(1, address.size() - 2);
  if (address == "localhost") address = "127.0.0.1";
  std::uint16_t port = 0;
  const auto [end, error] = std::from_chars(text.data() + colon + 1, text.data() + text.size(), port);
  in6_addr room{};
  const bool is_address = inet_pton(text.starts_with('[') ? AF_INET6 : AF_INET, address.c_str(), &room) == 1;
  if (colon == std::string::npos || !is_address || error != std::errc{} || end != text.data() + text.size()) {
    throw Error(
        Code::invalid_argument,
        tools::quote(text) + " is not a numeric address and a port, such as 127.0.0.1:7070 or [::1]:7070");
  }
  return {address, port};
}

std::string checked_token(std::string token) {
  constexpr std::size_t shortest = 16;
  while (token.ends_with('\n') || token.ends_with('\r')) token.pop_back();
  if (token.size() >= shortest &&
      std::ranges::all_of(token, [](char letter) { return letter > ' ' && letter <= '~'; })) {
    return token;
  }
  throw Error(Code::invalid_argument,
              fmt::format("a token is at least {} printable ASCII characters, with no spaces", shortest));
}

share::Consumer read_adapter(Section& section) {
  const std::string kind = section.required("kind", section.text("kind"));
  const auto url = [&](std::string_view key) { return section.parsed(key, parse_url); };
  if (kind == "ollama") {
    const Url server = section.required("url", url("url"));
    return ollama_consumer(server, section.flag("restore"));
  }
  const std::optional<std::size_t> size_bytes = section.parsed("size", tools::parse_size);
  if (kind == "http") {
    return http_consumer(
        {section.required("probe_url", url("probe_url")), url("unload_url"), url("restore_url")}, size_bytes);
  }
  if (kind == "command") {
    return command_consumer({section.required("probe", section.command("probe")), section.command("stop"),
                             section.command("start")},
                            size_bytes);
  }
  section.refuse("kind", "must be ollama, http or command");
}

share::Consumer read_consumer(Section section, const std::vector<share::Consumer>& earlier) {
  share::Consumer consumer = read_adapter(section);
  consumer.name = section.required("name", section.text("name"));
  consumer.priority = section.integer("priority", 0);
  consumer.exempt = section.flag("exempt");
  section.refuse_other_keys();
  if (std::ranges::count(earlier, consumer.name, &share::Consumer::name) > 0) {
    section.refuse("name", "is that of an earlier consumer");
  }
  if (!consumer.let_go && !consumer.exempt) {
    section.refuse(section.text("kind") == "http" ? "unload_url" : "stop",
                   "is missing, and the consumer is not exempt");
  }
  return consumer;
}

toml::table parse_toml(const std::filesystem::path& path) {
  try {
    return toml::parse(read_file(path, MiB));
  } catch (const toml::parse_error& error) {
    throw Error(Code::invalid_argument, fmt::format("{}, line {}: {}", path.string(),
                                                    error.source().begin.line, error.description()));
  }
}

}  // namespace

bool is_loopback(const std::string& address) {
  constexpr std::uint32_t loopback_network = 127;
  if (in_addr four{}; inet_pton(AF_INET, address.c_str(), &four) == 1) {
    return ntohl(four.s_addr) >> 24U == loopback_network;
  }
  in6_addr six{};
  return inet_pton(AF_INET6, address.c_str(), &six) == 1 && IN6_IS_ADDR_LOOPBACK(&six);
}

Config read_config(const std::filesystem::path& path) {
  const toml::table table = parse_toml(path);
  Section top(table, path.string());
  if (top.integer("version", 1) != 1) top.refuse("version", "is not 1, so this file is for a later broker");
  const auto beside = [&](const std::string& name) { return path.parent_path() / name; };

  Config config;
  const auto listen = top.parsed("listen", parse_listen);
  config.card = top.text_or_number("card").value_or("0");
  config.state = beside(top.text("state").value_or(path.filename().string() + ".state"));
  config.settle = top.seconds("settle_seconds", config.settle);
  config.longest_wait = top.seconds("longest_wait_seconds", config.longest_wait);
  config.longest_term = top.seconds("longest_term_seconds", config.longest_term);
  const auto token = top.parsed("token", checked_token);
  const auto filed_token = top.parsed(
      "token_file", [&](const std::string& name) { return checked_token(read_file(beside(name), KiB)); });
  const toml::node* consumers = top.node("consumer");
  top.refuse_other_keys();

  std::tie(config.address, config.port) = top.required("listen", listen);
  if (token && filed_token) top.refuse("token", "and 'token_file' are both given");
  config.token = token.value_or(filed_token.value_or(""));
  if (config.token.empty() && !is_loopback(config.address)) {
    top.refuse("listen", "is not loopback, which needs a 'token' or a 'token_file'");
  }
  if (!consumers) return config;
  if (!consumers->is_array_of_tables()) top.refuse("consumer", "must be written [[consumer]]");
  for (const toml::node& each : *consumers->as_array()) {
    config.consumers.push_back(read_consumer({*each.as_table(), path.string()}, config.consumers));
  }
  return config;
}

}  // namespace sluice::broker
