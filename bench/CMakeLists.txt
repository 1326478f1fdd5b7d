find_package(CLI11 2 REQUIRED CONFIG)


sluice_part(sluice-tools
  SOURCES common/hardware.cpp common/text.cpp common/workloads.cpp
  LIBRARIES sluice::graph sluice::share sluice-queue-device fmt::fmt CLI11::CLI11 Threads::Threads)
if(SLUICE_HAS_CUDA)
  target_link_libraries(sluice-tools PUBLIC sluice::cuda)
  target_compile_definitions(sluice-tools PUBLIC SLUICE_HAS_CUDA)
endif()

sluice_part(sluice-replay-parts
  SOURCES replay/line_reader.cpp replay/replay.cpp replay/sweep.cpp replay/trace.cpp replay/verifier.cpp
  LIBRARIES sluice-tools)
sluice_program(sluice-replay SOURCES replay/main.cpp LIBRARIES sluice-replay-parts nlohmann_json::nlohmann_json)

sluice_program(sluice-stress SOURCES stress/main.cpp stress/stress.cpp LIBRARIES sluice-tools)
sluice_unity(sluice-stress)

# Sanitizers bring an operator new of their own, and their timings would mean nothing.
if(SLUICE_SANITIZE)
  return()
endif()
find_package(benchmark 1.6 REQUIRED CONFIG)
sluice_program(sluice-bench
  SOURCES micro/allocations.cpp micro/compile.cpp micro/footprint.cpp micro/main.cpp micro/overhead.cpp micro/throughput.cpp
  LIBRARIES sluice-tools benchmark::benchmark)
sluice_unity(sluice-bench)
set_source_files_properties(micro/allocations.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
if(SLUICE_HAS_CUDA)
  target_sources(sluice-bench PRIVATE micro/dense.cpp)
  target_link_libraries(sluice-bench PRIVATE sluice-dense ${CMAKE_DL_LIBS})
endif()

find_package(PkgConfig REQUIRED)
pkg_search_module(starpu QUIET IMPORTED_TARGET starpu-1.3 starpu-1.4)
find_package(OpenCL QUIET)
if(starpu_FOUND AND OpenCL_FOUND)
  target_sources(sluice-bench PRIVATE micro/starpu_overhead.cpp)
  target_link_libraries(sluice-bench PRIVATE PkgConfig::starpu OpenCL::OpenCL)
  target_compile_definitions(sluice-bench PRIVATE SLUICE_HAS_STARPU CL_TARGET_OPENCL_VERSION=120)
endif()
