// The broker's TOML file, which docs/leases.md describes.
#pragma once

#include <chrono>
#include <filesystem>
#include <string>
#include <vector>

#include "sluice/share.hpp"

namespace sluice::broker {

struct Config {
  std::string address;
  int port = 0;
  std::string token;
  std::string card;
  std::filesystem::path state;
  std::chrono::milliseconds settle = std::chrono::seconds(5);
  std::chrono::milliseconds longest_wait = std::chrono::minutes(5);
  std::chrono::milliseconds longest_term = std::chrono::hours(24);
  std::vector<share::Consumer> consumers;
};

// Throws Error, with the file, the line and the cause. It contacts nothing.
Config read_config(const std::filesystem::path& path);

bool is_loopback(const std::string& address);

}  // namespace sluice::broker
