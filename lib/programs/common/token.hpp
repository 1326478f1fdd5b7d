// The secret that a broker and its clients share.
#pragma once

#include <filesystem>
#include <string>

namespace sluice::tools {

// Without the blanks and line ends around it. These throw Error, and never quote the token.
std::string checked_token(const std::string& text);
std::string read_token(const std::filesystem::path& path);

}  // namespace sluice::tools
