#pragma once

#include <nlohmann/json.hpp>
#include <string>

namespace sluice::tools {

using Json = nlohmann::ordered_json;

// On one line. A name need not be UTF-8.
inline std::string to_text(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace) + "\n";
}

}  // namespace sluice::tools
