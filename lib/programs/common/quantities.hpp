// Sizes and durations, as people type and read them. Flags, TOML, JSON and traces all come here.
#pragma once

#include <chrono>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace sluice::tools {

// What a reader should be told about input that was accepted, and may not mean what was intended.
using Warnings = std::vector<std::string>;

// A plain decimal number that is not negative.
std::optional<double> parse_decimal(std::string_view text);

// These throw Error, quoting the text.
// "4096", "8G", "10.7 GiB", or the decimal "8 GB", which gets a warning.
std::size_t parse_size(std::string_view text, Warnings& warnings);
// The same, but a bare number that is too small for bytes of a card's memory gets a warning too.
std::size_t parse_card_size(std::string_view text, Warnings& warnings);
// "30s", "5 min", "1h30m", or a bare number of seconds.
std::chrono::milliseconds parse_duration(std::string_view text);

std::string format_size(std::size_t size_bytes);
// In MiB, as the card's own tools show memory, unless it is less than one.
std::string format_card_size(std::size_t size_bytes);
std::string format_duration(std::chrono::milliseconds time);

}  // namespace sluice::tools
