#include "broker/config.hpp"

#include <arpa/inet.h>

#include <algorithm>
#include <charconv>

#include "broker/consumers.hpp"
#include "broker/section.hpp"
#include "common/files.hpp"
#include "common/token.hpp"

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

std::string summary_of(const Url& url) { return url.origin + url.path; }
std::string summary_of(const Command& command) { return std::string(tools::trimmed(to_text(command))); }

template <class Way>
void note_ways(FiledConsumer& consumer, const Ways<Way>& ways, std::optional<std::size_t> size_bytes) {
  consumer.can_let_go = ways.let_go.has_value();
  if (size_bytes) {
    consumer.summary = fmt::format("holds {} while it is up, ", tools::format_card_size(*size_bytes));
  }
  consumer.summary += "probed by " + summary_of(ways.probe);
  if (ways.let_go) consumer.summary += ", unloaded by " + summary_of(*ways.let_go);
  if (ways.restore) consumer.summary += ", restored by " + summary_of(*ways.restore);
}

void read_kind(Section& section, FiledConsumer& consumer) {
  const std::string kind = tools::lower_case(section.required("kind", section.text("kind")));
  const auto url = [&](std::string_view key) { return section.parsed(key, parse_url); };
  if (kind == "ollama") {
    const Url server = section.required("url", url("url"));
    const bool restores = section.flag("restore");
    consumer.make = [=, name = consumer.name](StateFile& state, const std::stop_token&) {
      return ollama_consumer(server, restores, name, state);
    };
    consumer.summary =
        fmt::format("ollama at {}, {}", summary_of(server), restores ? "restored" : "not restored");
  } else if (kind == "http") {
    const Ways<Url> routes{section.required("probe_url", url("probe_url")), url("unload_url"),
                           url("restore_url")};
    const std::optional<std::size_t> size_bytes = section.card_size("size");
    consumer.make = [=](StateFile&, const std::stop_token& closing) {
      return http_consumer(routes, size_bytes, closing);
    };
    note_ways(consumer, routes, size_bytes);
  } else if (kind == "command") {
    const Ways<Command> commands{section.required("probe", section.command("probe")), section.command("stop"),
                                 section.command("start")};
    const std::optional<std::size_t> size_bytes = section.card_size("size");
    consumer.make = [=](StateFile&, const std::stop_token&) {
      return command_consumer(commands, size_bytes);
    };
    note_ways(consumer, commands, size_bytes);
  } else {
    section.refuse("kind", "must be ollama, http or command");
  }
}

FiledConsumer read_consumer(Section section, const std::vector<FiledConsumer>& earlier) {
  FiledConsumer consumer;
  consumer.name = section.required("name", section.text("name"));
  consumer.priority = section.integer("priority", 0);
  consumer.exempt = section.flag("exempt");
  read_kind(section, consumer);
  section.refuse_other_keys();
  if (std::ranges::count(earlier, consumer.name, &FiledConsumer::name) > 0) {
    section.refuse("name", "is that of an earlier consumer");
  }
  if (!consumer.can_let_go && !consumer.exempt) {
    section.refuse(section.node("probe_url") ? "unload_url" : "stop",
                   "is missing, and the consumer is not exempt");
  }
  return consumer;
}

std::string read_token_file(Section& top, const std::filesystem::path& path) {
  std::string token = tools::read_token(path);
  if ((status(path).permissions() & std::filesystem::perms::others_read) != std::filesystem::perms::none) {
    top.warn("token_file", "can be read by every user");
  }
  return token;
}

toml::table parse_toml(const std::filesystem::path& path) {
  try {
    return toml::parse(tools::read_file(path, MiB));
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

Config read_config(const Source& source) {
  const std::filesystem::path& path = source.path;
  Config config;
  config.source = source;
  const toml::table table = parse_toml(path);
  Section top(table, path.string(), config.warnings);
  if (top.integer("version", 1) != 1) top.refuse("version", "is not 1, so this file is for a later broker");
  const auto beside = [&](const std::string& name) { return path.parent_path() / name; };

  const auto listen = top.parsed("listen", parse_listen);
  config.card = top.text_or_number("card").value_or("0");
  config.state = source.state.empty() ? beside(path.filename().string() + ".state") : source.state;
  if (const std::optional<std::string> state = top.text("state")) config.state = beside(*state);
  config.settle = top.seconds("settle_seconds", config.settle);
  config.longest_wait = top.seconds("longest_wait_seconds", config.longest_wait);
  config.longest_term = top.seconds("longest_term_seconds", config.longest_term);
  const auto token = top.parsed("token", tools::checked_token);
  const auto filed_token =
      top.parsed("token_file", [&](const std::string& name) { return read_token_file(top, beside(name)); });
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
    config.consumers.push_back(
        read_consumer({*each.as_table(), path.string(), config.warnings}, config.consumers));
  }
  return config;
}

}  // namespace sluice::broker
