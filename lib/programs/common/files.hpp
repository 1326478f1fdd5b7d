#pragma once

#include <filesystem>
#include <string>

namespace sluice::tools {

// These throw Error, naming the file.
std::string read_file(const std::filesystem::path& path, std::size_t most_bytes);
// After a crash the file has the old text or the new.
void replace_file(const std::filesystem::path& path, const std::string& text);
// Throws unless replace_file() could make a file at `path`. It writes nothing.
void check_replaceable(const std::filesystem::path& path);
// Holds a lock for the rest of the process's life. Returns false if another process has it.
[[nodiscard]] bool lock_for_good(const std::filesystem::path& path);

}  // namespace sluice::tools
