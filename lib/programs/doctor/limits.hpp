#pragma once

#include "common/quantities.hpp"
#include "sluice/share/watcher.hpp"

namespace sluice::doctor {

// One --limit: "8G" or "50%", with "CONTAINER=" or "pod:UID=" in front for only those. A limit that names
// neither leaves out the processes that another names. Throws Error.
share::Limit parse_limit(const std::string& text, tools::Warnings& warnings);

}  // namespace sluice::doctor
