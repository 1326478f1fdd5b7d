#pragma once

#include <fmt/format.h>

#include <chrono>
#include <cmath>
#include <optional>
#include <set>

#include "common/json_text.hpp"
#include "common/quantities.hpp"
#include "common/text.hpp"
#include "sluice/error.hpp"

namespace sluice::broker {

using tools::Json;
using tools::to_text;

inline double in_seconds(std::chrono::milliseconds time) {
  return std::chrono::duration<double>(time).count();
}

// A JSON object from outside. Each function throws Error, naming the field, for a value of the wrong kind. A
// field that is null counts as absent.
class Fields {
 public:
  explicit Fields(Json object) : object_(std::move(object)) {
    if (!object_.is_object()) throw Error(Code::invalid_argument, "it is not a JSON object");
  }

  static Fields parse(const std::string& text) {
    constexpr int deepest = 16;
    const auto limit_depth = [](int depth, Json::parse_event_t /*event*/, const Json& /*value*/) {
      return depth <= deepest ? true : throw Error(Code::invalid_argument, "the JSON is nested too deeply");
    };
    try {
      return Fields(Json::parse(text, limit_depth));
    } catch (const Json::exception& error) {
      throw Error(Code::invalid_argument, fmt::format("it is not JSON: {}", error.what()));
    }
  }

  [[noreturn]] static void refuse(const std::string& key, std::string_view problem) {
    throw Error(Code::invalid_argument, fmt::format("{} {}", tools::quote(key), problem));
  }

  template <class T>
  static T required(const std::string& key, std::optional<T> value) {
    if (!value) refuse(key, "is missing");
    return std::move(*value);
  }

  std::optional<std::string> text(const std::string& key) {
    return get<std::string>(key, &Json::is_string, "text");
  }
  bool flag(const std::string& key) {
    return get<bool>(key, &Json::is_boolean, "true or false").value_or(false);
  }
  Json list(const std::string& key) {
    return get<Json>(key, &Json::is_array, "a list").value_or(Json::array());
  }

  std::optional<int> integer(const std::string& key) {
    const auto value = get<double>(key, &Json::is_number_integer, "a whole number");
    if (value && (*value < INT32_MIN || *value > INT32_MAX)) refuse(key, "is too large");
    return value ? std::optional(static_cast<int>(*value)) : std::nullopt;
  }

  // Text that is short enough for a log line.
  std::optional<std::string> name(const std::string& key) {
    constexpr std::size_t longest_bytes = 256;
    std::optional<std::string> value = text(key);
    if (value && value->size() > longest_bytes) {
      refuse(key, fmt::format("is longer than {} bytes", longest_bytes));
    }
    return value;
  }

  std::optional<std::size_t> size(const std::string& key) { return size_by(tools::parse_size, key); }
  std::optional<std::size_t> card_size(const std::string& key) {
    return size_by(tools::parse_card_size, key);
  }

  std::optional<std::chrono::milliseconds> seconds(const std::string& key, std::chrono::milliseconds most) {
    const Json* found = find(key);
    if (!found) return std::nullopt;
    if (!found->is_number() && !found->is_string()) {
      refuse(key, R"(must be a number, or a time such as "5m")");
    }
    if (*found == 0) return std::chrono::milliseconds(0);  // Even -0.0.
    const bool is_in_range =
        found->is_string() || (found->get<double>() >= 0 && found->get<double>() <= in_seconds(most));
    const auto time = is_in_range ? parsed(key, tools::parse_duration) : std::chrono::milliseconds::max();
    if (time > most) refuse(key, fmt::format("must be from 0 to {:g} seconds", in_seconds(most)));
    return time;
  }

  [[nodiscard]] const Json& all() const noexcept { return object_; }
  [[nodiscard]] const tools::Warnings& warnings() const noexcept { return warnings_; }

  void refuse_other_keys() const {
    for (const auto& [key, value] : object_.items()) {
      if (!asked_.contains(key)) refuse(key, "is not a field that belongs here");
    }
  }

 private:
  const Json* find(const std::string& key) {
    asked_.insert(key);
    const auto found = object_.find(key);
    return found == object_.end() || found->is_null() ? nullptr : &*found;
  }

  template <class T>
  std::optional<T> get(const std::string& key, bool (Json::*is_right)() const noexcept, const char* kind) {
    const Json* found = find(key);
    if (!found) return std::nullopt;
    if (!(found->*is_right)()) refuse(key, fmt::format("must be {}", kind));
    return std::optional<T>(std::in_place, found->get<T>());
  }

  // A number stands for its digits.
  template <class Read>
  auto parsed(const std::string& key, Read read) -> decltype(read(std::string())) {
    const Json& value = object_.at(key);
    try {
      return read(value.is_string() ? value.get<std::string>() : value.dump());
    } catch (const Error& error) {
      refuse(key, fmt::format("is wrong: {}", error.what()));
    }
  }

  std::optional<std::size_t> size_by(std::size_t (*read)(std::string_view, tools::Warnings&),
                                     const std::string& key) {
    constexpr std::size_t beyond_any_card = std::size_t{1} << 50U;
    const Json* found = find(key);
    if (!found) return std::nullopt;
    if (!found->is_string() && (!found->is_number() || found->get<double>() < 0)) {
      refuse(key, R"(must be a number of bytes, or a size such as "11000 MiB")");
    }
    // Such a request is well formed, and is refused for want of room.
    if (found->is_number_unsigned() && found->get<std::size_t>() > beyond_any_card) {
      return found->get<std::size_t>();
    }
    return parsed(key, [&](const std::string& text) {
      return read(found->is_number_float() ? fmt::format("{:.0f}", std::ceil(found->get<double>())) : text,
                  warnings_);
    });
  }

  Json object_;
  tools::Warnings warnings_;
  std::set<std::string> asked_;
};

}  // namespace sluice::broker
