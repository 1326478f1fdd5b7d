#include "common/text.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include "sluice/error.hpp"

namespace sluice::tools {
namespace {

constexpr std::array<std::string_view, 5> units = {"B", "KiB", "MiB", "GiB", "TiB"};
constexpr std::size_t largest_size_bytes = std::size_t{1} << 50U;

bool is_continuation(char c) { return (static_cast<unsigned char>(c) & 0xC0U) == 0x80U; }

// The length of the printable character that `text` starts with, or 0.
std::size_t printable_length(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text.front());
  if (lead < 0x80) return lead >= ' ' && lead != 0x7F ? 1 : 0;
  std::size_t length = 2;
  if (lead >= 0xE0) length = lead >= 0xF0 ? 4 : 3;
  if (lead < 0xC2 || lead > 0xF4 || text.size() < length) return 0;
  const bool is_control = lead == 0xC2 && static_cast<unsigned char>(text[1]) < 0xA0;
  return !is_control && std::ranges::all_of(text.substr(1, length - 1), is_continuation) ? length : 0;
}

}  // namespace

std::string lower_case(std::string_view text) {
  std::string result(text);
  for (char& c : result) {
    if (c >= 'A' && c <= 'Z') c = static_cast<char>(c - 'A' + 'a');
  }
  return result;
}

std::string printable(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    const std::size_t length = printable_length(text);
    result += length > 0 ? std::string(text.substr(0, length))
                         : fmt::format("\\x{:02x}", static_cast<unsigned char>(text[0]));
    text.remove_prefix(std::max<std::size_t>(length, 1));
  }
  return result;
}

std::string quote(std::string_view word) {
  constexpr std::size_t longest = 48;
  if (word.size() <= longest) return fmt::format("'{}'", printable(word));
  std::size_t cut = longest;
  while (cut > longest - 3 && is_continuation(word[cut])) --cut;
  return fmt::format("'{}...'", printable(word.substr(0, cut)));
}

std::optional<double> parse_decimal(std::string_view text) {
  double value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc{} || end != text.data() + text.size() || !std::isfinite(value) ||
      std::signbit(value)) {
    return std::nullopt;
  }
  return value;
}

std::size_t parse_size(std::string_view text) {
  const auto refusal = [&](std::string_view why) {
    return Error(Code::invalid_argument, fmt::format("{} {}", quote(text), why));
  };
  const std::size_t digits = std::min(text.find_first_not_of("0123456789."), text.size());
  const std::string unit =
      lower_case(text.substr(std::min(text.find_first_not_of(' ', digits), text.size())));
  const std::optional<double> number = parse_decimal(text.substr(0, digits));
  const auto* known = std::ranges::find(units, unit.empty() ? "b" : unit, lower_case);
  if (!number || known == units.end()) {
    throw refusal("is not a size: give a number of bytes, or a number and one of B, KiB, MiB, GiB and TiB");
  }
  const double bytes = std::ldexp(*number, 10 * static_cast<int>(known - units.begin()));
  if (bytes > static_cast<double>(largest_size_bytes)) throw refusal("is over the limit of 1024 TiB");
  // A point in a plain number of bytes may be meant to separate thousands.
  const bool has_point = text.substr(0, digits).find('.') != std::string_view::npos;
  if (bytes != std::floor(bytes) || (has_point && known == units.begin())) {
    throw refusal("is not a whole number of bytes");
  }
  return static_cast<std::size_t>(bytes);
}

std::string format_size(std::size_t size_bytes) {
  std::size_t unit = 0;
  auto value = static_cast<double>(size_bytes);
  for (; value >= 1024 && unit + 1 < units.size(); ++unit) value /= 1024;
  return fmt::format("{:.{}f} {}", value, unit == 0 ? 0 : 1, units[unit]);
}

}  // namespace sluice::tools
