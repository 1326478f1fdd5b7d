# What the libraries need. Programs and tests find their own.

find_package(Threads REQUIRED)
find_package(Boost 1.71 REQUIRED CONFIG)
find_package(TBB 2021 REQUIRED CONFIG)
find_package(fmt 8 REQUIRED CONFIG)

set(SLUICE_HAS_CUDA OFF)
if(SLUICE_CUDA STREQUAL "AUTO")
  find_package(CUDAToolkit 11.0 QUIET)
elseif(SLUICE_CUDA)
  find_package(CUDAToolkit 11.0 REQUIRED)
endif()
if(SLUICE_CUDA AND CUDAToolkit_FOUND)
  set(SLUICE_HAS_CUDA ON)
  find_package(PkgConfig REQUIRED)
  pkg_check_modules(hwloc REQUIRED IMPORTED_TARGET hwloc>=2.1)
endif()
message(STATUS "sluice: the CUDA back end is ${SLUICE_HAS_CUDA}")
