// A task passes through many small functions. Its entry points inline all of them, except those marked as
// rare.
#pragma once

#define SLUICE_HOT_ENTRY [[gnu::flatten, gnu::noinline]]
#define SLUICE_RARE [[gnu::noinline]]
