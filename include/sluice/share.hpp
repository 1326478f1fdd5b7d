/// @file
/// Sharing a card with other programs. Link `sluice::share`.
#pragma once

#include "sluice/share/admission.hpp"  // IWYU pragma: export
#include "sluice/share/arbiter.hpp"    // IWYU pragma: export
#include "sluice/share/census.hpp"     // IWYU pragma: export
#include "sluice/share/claim.hpp"      // IWYU pragma: export
#include "sluice/share/client.hpp"     // IWYU pragma: export
#include "sluice/share/watcher.hpp"    // IWYU pragma: export
