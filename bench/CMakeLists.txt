# Sanitizers bring an operator new of their own, and their timings would mean nothing.
if(SLUICE_SANITIZE OR NOT SLUICE_HAS_BENCHMARK)
  return()
endif()
sluice_program(sluice-bench
  SOURCES micro/allocations.cpp micro/compile.cpp micro/footprint.cpp micro/latency.cpp micro/main.cpp
          micro/overhead.cpp micro/scaling.cpp micro/sequence.cpp micro/spilling.cpp micro/staging.cpp
          micro/throughput.cpp
  LIBRARIES sluice-tools benchmark::benchmark)
target_include_directories(sluice-bench PRIVATE "${CMAKE_CURRENT_SOURCE_DIR}")
sluice_unity(sluice-bench)
set_source_files_properties(micro/allocations.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
if(SLUICE_HAS_CUDA AND SLUICE_HAS_OPENBLAS)
  target_sources(sluice-bench PRIVATE micro/dense.cpp)
  target_link_libraries(sluice-bench PRIVATE sluice-dense ${CMAKE_DL_LIBS})
  target_compile_definitions(sluice-bench PRIVATE SLUICE_HAS_DENSE)
endif()

if(PKG_CONFIG_FOUND)
  pkg_search_module(starpu QUIET IMPORTED_TARGET starpu-1.3 starpu-1.4)
endif()
if(starpu_FOUND AND SLUICE_HAS_OPENCL)
  target_sources(sluice-bench PRIVATE micro/starpu_insert.cpp micro/starpu_overhead.cpp)
  target_link_libraries(sluice-bench PRIVATE PkgConfig::starpu)
  target_compile_definitions(sluice-bench PRIVATE SLUICE_HAS_STARPU CL_TARGET_OPENCL_VERSION=300)
  if(SLUICE_HAS_CLBLAST AND SLUICE_HAS_OPENBLAS)
    target_sources(sluice-bench PRIVATE micro/starpu_gemm.cpp)
    target_link_libraries(sluice-bench PRIVATE sluice-dense)
  endif()
endif()
