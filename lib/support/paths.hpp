// A task passes through many small functions. A hot entry inlines all that it calls, except the rare ones,
// which keeps the common path straight and short.
#pragma once

#define SLUICE_HOT_ENTRY [[gnu::flatten, gnu::noinline]]
#define SLUICE_RARE [[gnu::noinline]]
