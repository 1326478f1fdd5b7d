#include "common/token.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "common/files.hpp"
#include "common/text.hpp"
#include "sluice/sluice.hpp"

namespace sluice::tools {

std::string checked_token(const std::string& text) {
  constexpr std::size_t shortest = 16;
  const std::string_view token = trimmed(text);
  if (token.size() >= shortest &&
      std::ranges::all_of(token, [](char letter) { return letter > ' ' && letter <= '~'; })) {
    return std::string(token);
  }
  throw Error(
      Code::invalid_argument,
      fmt::format("a token is at least {} printable ASCII characters, on one line and with no spaces, "
                  "saved as ASCII or UTF-8",
                  shortest));
}

std::string read_token(const std::filesystem::path& path) { return checked_token(read_file(path, KiB)); }

}  // namespace sluice::tools
