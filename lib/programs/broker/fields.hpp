#pragma once

#include <fmt/format.h>

#include <chrono>
#include <nlohmann/json.hpp>
#include <optional>
#include <set>

#include "common/text.hpp"
#include "sluice/error.hpp"

namespace sluice::broker {

using Json = nlohmann::ordered_json;

// A name need not be UTF-8.
inline std::string to_text(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace) + "\n";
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

  std::optional<std::size_t> size(const std::string& key) {
    if (const Json* found = find(key); found && found->is_string()) {
      try {
        return tools::parse_size(found->get<std::string>());
      } catch (const Error& error) {
        refuse(key, fmt::format("is wrong: {}", error.what()));
      }
    }
    return get<std::size_t>(key, &Json::is_number_unsigned,
                            R"(a whole number of bytes, or a size such as "11000 MiB")");
  }

  std::optional<std::chrono::milliseconds> seconds(const std::string& key, std::chrono::milliseconds most) {
    const auto value = get<double>(key, &Json::is_number, "a number");
    if (!value) return std::nullopt;
    const std::chrono::duration<double> given(*value);
    if (*value < 0 || given > most) {
      refuse(key, fmt::format("must be from 0 to {:g}", std::chrono::duration<double>(most).count()));
    }
    return std::chrono::ceil<std::chrono::milliseconds>(given);
  }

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

  Json object_;
  std::set<std::string> asked_;
};

}  // namespace sluice::broker
