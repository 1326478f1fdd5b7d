#pragma once

#include <filesystem>
#include <string>

namespace sluice::broker {

// These throw Error, naming the file.
std::string read_file(const std::filesystem::path& path, std::size_t most_bytes);
// After a crash the file has the old text or the new.
void replace_file(const std::filesystem::path& path, const std::string& text);
// Holds a lock for the rest of the process's life, unless another process has it.
void lock_for_good(const std::filesystem::path& path);

}  // namespace sluice::broker
