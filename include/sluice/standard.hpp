/// @file
/// Says so plainly if the compiler is not set to C++20. Every C++ header leads here.
#pragma once

#if __cplusplus < 202002L
#error "sluice's C++ headers need C++20: compile with -std=c++20, or use <sluice/sluice.h>"
#endif
