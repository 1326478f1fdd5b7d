#pragma once

#include <fmt/format.h>
#include <toml++/toml.h>

#include <charconv>
#include <chrono>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "common/quantities.hpp"
#include "common/text.hpp"
#include "sluice/error.hpp"

namespace sluice::broker {

// One table of a TOML file. Each function throws Error, with the line, for a value of the wrong kind.
class Section {
 public:
  Section(const toml::table& table, std::string file, tools::Warnings& warnings)
      : table_(table), file_(std::move(file)), warnings_(warnings) {}

  [[noreturn]] void refuse(std::string_view key, std::string_view problem) const {
    throw Error(Code::invalid_argument, about(key, problem));
  }
  void warn(std::string_view key, std::string_view problem) { warnings_.push_back(about(key, problem)); }

  const toml::node* node(std::string_view key) { return asked_.emplace(key), table_.get(key); }

  template <class T>
  std::optional<T> get(std::string_view key, const char* kind) {
    const toml::node* found = node(key);
    if (found && !found->is<T>()) refuse(key, fmt::format("must be {}", kind));
    return found ? found->value<T>() : std::nullopt;
  }

  template <class T>
  [[nodiscard]] T required(std::string_view key, std::optional<T> value) const {
    if (!value) refuse(key, "is missing");
    return std::move(*value);
  }

  std::optional<std::string> text(std::string_view key) {
    std::optional<std::string> value = get<std::string>(key, "text in quotes");
    if (value && (value->empty() || value->find('\0') != std::string::npos)) {
      refuse(key, "is empty, or has a zero byte");
    }
    return value;
  }

  bool flag(std::string_view key) { return get<bool>(key, "true or false").value_or(false); }

  int integer(std::string_view key, int otherwise) {
    const toml::node* found = node(key);
    if (!found) return otherwise;
    const std::string digits = found->is_integer() || found->is_string() ? *text_or_number(key) : "";
    int value = 0;
    const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), value);
    if (error == std::errc::result_out_of_range) refuse(key, "is too large");
    if (error != std::errc{} || end != digits.data() + digits.size()) refuse(key, "must be a whole number");
    return value;
  }

  std::chrono::milliseconds seconds(std::string_view key, std::chrono::milliseconds otherwise) {
    constexpr std::chrono::seconds longest{100'000'000};
    const std::chrono::milliseconds time = parsed(key, tools::parse_duration).value_or(otherwise);
    if (time.count() == 0 || time > longest) refuse(key, "must be above 0, and at most 10^8 seconds");
    return time;
  }

  std::optional<std::size_t> card_size(std::string_view key) {
    tools::Warnings warnings;
    const auto bytes =
        parsed(key, [&](const std::string& text) { return tools::parse_card_size(text, warnings); });
    for (const std::string& each : warnings) warn(key, "is doubtful: " + each);
    return bytes;
  }

  // A number may stand for its digits.
  std::optional<std::string> text_or_number(std::string_view key) {
    const toml::node* found = node(key);
    if (found && found->is_floating_point()) return fmt::format("{}", found->value_or(0.0));
    return found && found->is_integer() ? std::to_string(found->value_or(std::int64_t{})) : text(key);
  }

  // Gives the text to `parse`, and an Error from that the key and the line.
  template <class Parse>
  auto parsed(std::string_view key, Parse parse) -> std::optional<decltype(parse(std::string()))> {
    const std::optional<std::string> value = text_or_number(key);
    try {
      return value ? std::optional(parse(*value)) : std::nullopt;
    } catch (const Error& error) {
      refuse(key, fmt::format("is wrong: {}", error.what()));
    }
  }

  std::optional<std::vector<std::string>> command(std::string_view key) {
    const toml::node* found = node(key);
    if (!found) return std::nullopt;
    if (!found->is_array() || !found->is_homogeneous<std::string>()) {
      refuse(key, R"(must be a list of words, such as ["systemctl", "stop", "x"]: there is no shell)");
    }
    std::vector<std::string> words;
    for (const toml::node& word : *found->as_array()) words.push_back(word.value_or(std::string()));
    return words;
  }

  // A misspelt key would otherwise leave a consumer unprotected.
  void refuse_other_keys() const {
    for (const auto& [key, value] : table_) {
      if (!asked_.contains(key.str())) refuse(key.str(), "is not a key that belongs here");
    }
  }

 private:
  [[nodiscard]] std::string about(std::string_view key, std::string_view problem) const {
    const toml::node* node = table_.get(key);
    return fmt::format("{}, line {}: {} {}", file_, (node ? *node : table_).source().begin.line,
                       tools::quote(key), problem);
  }

  const toml::table& table_;
  std::string file_;
  tools::Warnings& warnings_;
  std::set<std::string, std::less<>> asked_;
};

}  // namespace sluice::broker
