// The wording of errors about requests.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "coherence/datum.hpp"
#include "sluice/error.hpp"
#include "support/paths.hpp"

namespace sluice::detail {

// "task 'gemm' " followed by `predicate`.
SLUICE_RARE Error task_error(Code code, std::string_view task, std::string_view predicate);
// "task 'gemm': 'A' " followed by `predicate`.
SLUICE_RARE Error flow_error(Code code, std::string_view task, const Datum& datum,
                             std::string_view predicate);
// As task_error(), followed by the figures and the holders.
SLUICE_RARE Error shortage_error(Code code, std::string_view task, std::string_view predicate,
                                 Shortage shortage);
// The same error, told to `task`.
SLUICE_RARE Error on_behalf_of(std::string_view task, const Error& cause);

SLUICE_RARE Error refusal(std::string_view task, const Datum& datum, Verdict verdict);
SLUICE_RARE Error foreign_datum_error(std::string_view task, std::size_t flow_index, const Datum* datum);
SLUICE_RARE Error callback_error(std::string_view task, std::string_view what);
SLUICE_RARE Error shutdown_error(std::string_view task);
SLUICE_RARE Error would_block_error();

}  // namespace sluice::detail
