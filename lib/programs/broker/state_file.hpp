// The file that carries leases across a restart.
#pragma once

#include <filesystem>

#include "broker/fields.hpp"
#include "sluice/share/arbiter.hpp"

namespace sluice::broker {

Json lease_json(const share::Lease& lease);

// A file that does not exist has no records. These throw Error.
share::Records load_records(const std::filesystem::path& path);
void save_records(const std::filesystem::path& path, const share::Records& records);

}  // namespace sluice::broker
