// Sizes and words, as people type and read them.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

namespace sluice::tools {

std::string lower_case(std::string_view text);

// Text that is safe for a terminal: control characters and bytes that are not UTF-8 are written as \xNN.
std::string printable(std::string_view text);
// A word in quotes, cut short if it is long.
std::string quote(std::string_view word);

// A plain decimal number that is not negative.
std::optional<double> parse_decimal(std::string_view text);

// "4096", "4 KiB" or "1.5gib". Throws Error, quoting the text.
std::size_t parse_size(std::string_view text);
std::string format_size(std::size_t size_bytes);

}  // namespace sluice::tools
