#include "common/quantities.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <map>

#include "common/text.hpp"
#include "sluice/sluice.hpp"

namespace sluice::tools {
namespace {

constexpr std::string_view number_letters = "0123456789.";

[[noreturn]] void refuse(std::string_view text, std::string_view why) {
  throw Error(Code::invalid_argument, fmt::format("{} {}", quote(text), why));
}

// Takes what comes before `end` from the front of `rest`, and the blanks after it.
std::string_view take_until(std::string_view& rest, std::size_t end) {
  const std::string_view taken = rest.substr(0, end);
  rest = trimmed(rest.substr(taken.size()));
  return trimmed(taken);
}

struct Unit {
  std::size_t bytes = 1;
  bool is_decimal = false;
};

// A lone letter is binary, as in Slurm and Docker, and so is Kubernetes's "Gi".
std::optional<Unit> unit_named(const std::string& name) {
  if (name.empty() || name == "b" || name == "byte" || name == "bytes") return Unit{};
  const std::size_t prefix = std::string_view("kmgt").find(name.front());
  const std::string ending = name.substr(1);
  if (prefix == std::string_view::npos ||
      !(ending.empty() || ending == "i" || ending == "ib" || ending == "b")) {
    return std::nullopt;
  }
  Unit unit{.is_decimal = ending == "b"};
  for (std::size_t power = 0; power <= prefix; ++power) unit.bytes *= unit.is_decimal ? 1000 : KiB;
  return unit;
}

// Digit by digit, since in floating point 1.1 KB would round up to 1,101 bytes.
std::size_t rounded_up_bytes(std::string_view number, std::size_t unit_bytes) {
  const std::size_t point = std::min(number.find('.'), number.size());
  std::size_t whole = 0;
  for (const char digit : number.substr(0, point)) whole = 10 * whole + static_cast<std::size_t>(digit - '0');
  std::size_t part_bytes = 0;
  for (std::size_t place = number.size(); place-- > point + 1;) {
    part_bytes = (static_cast<std::size_t>(number[place] - '0') * unit_bytes + part_bytes + 9) / 10;
  }
  return whole * unit_bytes + part_bytes;
}

std::optional<double> seconds_in(std::string_view text) {
  static const std::map<std::string, double, std::less<>> units = {
      {"ms", 1e-3},   {"s", 1},        {"sec", 1},     {"second", 1},   {"seconds", 1},
      {"m", 60},      {"min", 60},     {"minute", 60}, {"minutes", 60}, {"h", 3600},
      {"hour", 3600}, {"hours", 3600}, {"d", 86400},   {"day", 86400},  {"days", 86400}};
  if (const std::optional<double> bare = parse_decimal(text); bare || text.empty()) return bare;
  double seconds = 0;
  while (!text.empty()) {
    const std::optional<double> number =
        parse_decimal(take_until(text, text.find_first_not_of(number_letters)));
    const auto unit = units.find(lower_case(take_until(text, text.find_first_of(number_letters))));
    if (!number || unit == units.end()) return std::nullopt;
    seconds += *number * unit->second;
  }
  return seconds;
}

}  // namespace

std::optional<double> parse_decimal(std::string_view text) {
  double value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc{} || end != text.data() + text.size() || !std::isfinite(value) ||
      std::signbit(value)) {
    return std::nullopt;
  }
  return value;
}

std::size_t parse_size(std::string_view text, Warnings& warnings) {
  constexpr double largest_bytes = 0x1p50;
  std::string_view name = trimmed(text);
  const std::string_view digits = take_until(name, name.find_first_not_of(number_letters));
  const std::optional<double> number = parse_decimal(digits);
  const std::optional<Unit> unit = unit_named(lower_case(name));
  if (!number || !unit) {
    refuse(text,
           "is not a size: give a number of bytes, or a number and a unit, as in 500M, 10.7 GiB or 8 GB");
  }
  if (*number * static_cast<double>(unit->bytes) > largest_bytes) {
    refuse(text, "is over the limit of 1024 TiB");
  }
  // The point may separate thousands, or the unit may have been forgotten.
  const std::size_t point = digits.find('.');
  if (unit->bytes == 1 && point != std::string_view::npos && (name.empty() || digits.size() - point == 4)) {
    refuse(text, "is not a whole number of bytes: leave out the point, or give a unit");
  }
  const std::size_t bytes = rounded_up_bytes(digits, unit->bytes);
  if (unit->is_decimal) {
    warnings.push_back(fmt::format("{} is decimal, which is {}", quote(text), format_card_size(bytes)));
  }
  return bytes;
}

std::size_t parse_card_size(std::string_view text, Warnings& warnings) {
  const std::size_t bytes = parse_size(text, warnings);
  if (bytes > 0 && bytes < MiB && parse_decimal(trimmed(text))) {
    warnings.push_back(fmt::format("{0} is taken as bytes, but {0} MiB was probably meant", bytes));
  }
  return bytes;
}

std::chrono::milliseconds parse_duration(std::string_view text) {
  constexpr double longest_seconds = 7e9;  // Two hundred years still fit on a clock.
  const std::optional<double> seconds = seconds_in(trimmed(text));
  if (!seconds) refuse(text, "is not a duration: give a number of seconds, or one such as 30s, 5m or 1h");
  if (*seconds > longest_seconds) refuse(text, "is too long a time");
  // Rounded to microseconds first, so that 1.1 s is not 1,101 ms.
  const auto exact = std::chrono::round<std::chrono::microseconds>(std::chrono::duration<double>(*seconds));
  return std::max(std::chrono::ceil<std::chrono::milliseconds>(exact),
                  std::chrono::milliseconds(*seconds > 0 ? 1 : 0));
}

std::string format_size(std::size_t size_bytes) {
  constexpr std::array<std::string_view, 5> units = {"B", "KiB", "MiB", "GiB", "TiB"};
  std::size_t unit = 0;
  auto value = static_cast<double>(size_bytes);
  for (; value >= 1024 && unit + 1 < units.size(); ++unit) value /= 1024;
  return fmt::format("{:.{}f} {}", value, unit == 0 ? 0 : 1, units[unit]);
}

std::string format_card_size(std::size_t size_bytes) {
  if (size_bytes % MiB == 0) return fmt::format("{} MiB", size_bytes / MiB);
  if (size_bytes < MiB) return fmt::format("{} bytes", size_bytes);
  return fmt::format("{:.1f} MiB", static_cast<double>(size_bytes) / MiB);
}

std::string format_duration(std::chrono::milliseconds time) {
  return fmt::format("{:.13g} s", std::chrono::duration<double>(time).count());
}

}  // namespace sluice::tools
