// A task passes through many small functions. A hot entry inlines all that it calls, except the rare ones,
// which keeps the common path straight and short.
#pragma once

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define SLUICE_HOT_ENTRY  // It would only slow the build.
#else
#define SLUICE_HOT_ENTRY [[gnu::flatten, gnu::noinline]]
#endif
#define SLUICE_RARE [[gnu::noinline]]
