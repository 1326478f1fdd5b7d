// The broker's TOML file, which docs/reference/broker.md describes.
#pragma once

#include <chrono>
#include <filesystem>
#include <string>
#include <vector>

#include "broker/state_file.hpp"
#include "sluice/share.hpp"

namespace sluice::broker {

// What the command line says.
struct Source {
  std::filesystem::path path;
  std::filesystem::path state;  // For a file that names none.
};

struct FiledConsumer {
  std::string name;
  int priority = 0;
  bool exempt = false;
  bool can_let_go = true;
  std::string summary;
  std::function<share::Consumer(StateFile&, const std::stop_token& closing)>
      make;  // Gives only its functions.
};

struct Config {
  Source source;
  std::string address;
  int port = 0;
  std::string token;
  std::string card;
  std::filesystem::path state;
  std::chrono::milliseconds settle = std::chrono::seconds(5);
  std::chrono::milliseconds longest_wait = std::chrono::minutes(5);
  std::chrono::milliseconds longest_term = std::chrono::hours(24);
  std::vector<FiledConsumer> consumers;
  tools::Warnings warnings;
};

// Throws Error, with the file, the line and the cause. It contacts nothing.
Config read_config(const Source& source);

bool is_loopback(const std::string& address);

}  // namespace sluice::broker
