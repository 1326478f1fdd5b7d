#include "broker/log.hpp"

#include <spdlog/async.h>
#include <spdlog/sinks/stdout_sinks.h>
#include <spdlog/spdlog.h>

#include "common/text.hpp"

namespace sluice::broker {

Logging::Logging() {
  spdlog::set_default_logger(spdlog::create_async_nb<spdlog::sinks::stderr_sink_mt>("sluice-broker"));
  spdlog::set_pattern("%Y-%m-%dT%H:%M:%S.%e%z %l: %v");
}

Logging::~Logging() { spdlog::shutdown(); }

void log_info(std::string_view text) { spdlog::log(spdlog::level::info, tools::printable(text)); }
void log_warning(std::string_view text) { spdlog::log(spdlog::level::warn, tools::printable(text)); }

}  // namespace sluice::broker
