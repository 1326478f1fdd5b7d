// Words, as people type and read them.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace sluice::tools {

std::string lower_case(std::string_view text);

// Text that is safe for a terminal: control characters and bytes that are not UTF-8 are written as \xNN.
std::string printable(std::string_view text);
// A word in quotes, cut short if it is long.
std::string quote(std::string_view word);

// The length of the blank that `text` starts with, or 0. Besides ASCII's, editors and web pages leave three
// wide or unbreakable spaces between words, and the byte order mark, which joining files can put on any line.
std::size_t blank_length(std::string_view text);
std::string_view trimmed(std::string_view text);

}  // namespace sluice::tools
