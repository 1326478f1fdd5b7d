// The wording of errors about requests.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "coherence/datum.hpp"
#include "sluice/error.hpp"
#include "support/failure.hpp"
#include "support/paths.hpp"

namespace sluice::detail {

// "task 'gemm' " followed by `predicate`.
SLUICE_RARE Status task_error(Code code, std::string_view task, std::string_view predicate) noexcept;
// "task 'gemm': 'A' " followed by `predicate`.
SLUICE_RARE Status flow_error(Code code, std::string_view task, const Datum& datum,
                              std::string_view predicate) noexcept;
// As task_error(), followed by the figures and the holders.
SLUICE_RARE Status shortage_error(Code code, std::string_view task, std::string_view predicate,
                                  Shortage shortage) noexcept;
// The same error, told to `task`.
SLUICE_RARE Status on_behalf_of(std::string_view task, const Error& cause) noexcept;

SLUICE_RARE Status refusal(std::string_view task, const Datum& datum, Verdict verdict) noexcept;
SLUICE_RARE Status skipped_for_writer(std::string_view task, const Datum& datum) noexcept;
SLUICE_RARE Status foreign_datum_error(std::string_view task, std::size_t flow_index,
                                       const Datum* datum) noexcept;
// For the exception that is being handled.
SLUICE_RARE Status callback_error(std::string_view task) noexcept;
SLUICE_RARE Status shutdown_error(std::string_view task) noexcept;
SLUICE_RARE Status would_block_error() noexcept;

}  // namespace sluice::detail
