#include "common/text.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace sluice::tools {
namespace {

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

std::size_t blank_length(std::string_view text) {
  if (static_cast<unsigned char>(text[0]) < 0x80) {
    return std::string_view(" \t\v\f\r\n").find(text[0]) != std::string_view::npos ? 1 : 0;
  }
  for (const std::string_view blank : {"\u00A0", "\u202F", "\u3000", "\uFEFF"}) {
    if (text.starts_with(blank)) return blank.size();
  }
  return 0;
}

std::string_view trimmed(std::string_view text) {
  while (!text.empty() && blank_length(text) > 0) text.remove_prefix(blank_length(text));
  std::size_t end = 0;
  for (std::size_t at = 0; at < text.size();) {
    const std::size_t blank = blank_length(text.substr(at));
    at += std::max<std::size_t>(blank, 1);
    if (blank == 0) end = at;
  }
  return text.substr(0, end);
}

}  // namespace sluice::tools
