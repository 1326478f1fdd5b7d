cmake_minimum_required(VERSION 3.22)
project(sluice VERSION 0.1.0 LANGUAGES CXX
        DESCRIPTION "Keeps data coherent across host and GPU memories, and makes room when a GPU is full")

set(SLUICE_CUDA AUTO CACHE STRING "Build the CUDA back end: ON, OFF, or AUTO for when the toolkit is found")
set_property(CACHE SLUICE_CUDA PROPERTY STRINGS AUTO ON OFF)
option(SLUICE_BUILD_PROGRAMS "Build the examples, sluice-replay, sluice-stress and sluice-bench" ${PROJECT_IS_TOP_LEVEL})
option(SLUICE_BUILD_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(SLUICE_WARNINGS_AS_ERRORS "Treat compiler warnings as errors" OFF)
set(SLUICE_SANITIZE "" CACHE STRING "Sanitizers for sluice's own targets, as -fsanitize takes them")

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "The build type" FORCE)
endif()

include(cmake/Targets.cmake)
include(cmake/Dependencies.cmake)

add_subdirectory(lib)
if(SLUICE_BUILD_PROGRAMS OR SLUICE_BUILD_TESTS)
  add_subdirectory(bench)
  add_subdirectory(examples)
endif()
if(SLUICE_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
