# The tools, and the parts of them that tests and benchmarks share. They see only sluice's public headers.

sluice_part(sluice-tools
  SOURCES common/files.cpp common/hardware.cpp common/quantities.cpp common/supervise.cpp common/text.cpp common/token.cpp
          common/workloads.cpp measure/eviction.cpp measure/link.cpp
  LIBRARIES sluice::graph sluice::share sluice-queue-device fmt::fmt Threads::Threads)
if(SLUICE_HAS_CUDA)
  target_link_libraries(sluice-tools PUBLIC sluice::cuda)
  target_compile_definitions(sluice-tools PUBLIC SLUICE_HAS_CUDA)
endif()

if(SLUICE_HAS_OPENCL)
  target_sources(sluice-tools PRIVATE common/opencl_work.cpp)
  target_link_libraries(sluice-tools PUBLIC sluice::opencl)
  target_compile_definitions(sluice-tools PUBLIC SLUICE_HAS_OPENCL)
endif()

find_package(Iconv REQUIRED)  # Part of glibc, unless another copy comes first.
sluice_part(sluice-replay-parts
  SOURCES replay/expectations.cpp replay/line_reader.cpp replay/replay.cpp replay/segments.cpp replay/streaming.cpp replay/sweep.cpp replay/trace.cpp replay/verifier.cpp
  LIBRARIES sluice-tools Iconv::Iconv)
sluice_part(sluice-weights-parts
  SOURCES weights/safetensors.cpp weights/passes.cpp
  LIBRARIES sluice-tools nlohmann_json::nlohmann_json)
set_source_files_properties(weights/safetensors.cpp PROPERTIES COMPILE_OPTIONS -O0)  # Its parser takes long to optimise.
sluice_part(sluice-stress-parts SOURCES stress/stress.cpp LIBRARIES sluice-tools)
sluice_part(sluice-contract SOURCES qualify/backend_checks.cpp qualify/context_checks.cpp LIBRARIES sluice-tools)

if(SLUICE_HAS_OPENBLAS)
  sluice_part(sluice-dense
    SOURCES dense/algorithms.cpp dense/file_matrix.cpp dense/fit.cpp dense/kernels_blas.cpp
            dense/problem.cpp dense/resident.cpp dense/solver.cpp
    LIBRARIES sluice-tools sluice-openblas)
  if(SLUICE_HAS_CUDA)
    target_sources(sluice-dense PRIVATE dense/kernels_cuda.cpp)
    target_link_libraries(sluice-dense PUBLIC CUDA::cublas CUDA::cusolver)
  endif()
  if(SLUICE_HAS_CLBLAST)
    target_sources(sluice-dense PRIVATE dense/kernels_opencl.cpp)
    target_link_libraries(sluice-dense PUBLIC sluice-clblast)
    target_compile_definitions(sluice-dense PUBLIC SLUICE_HAS_CLBLAST)
  endif()
endif()

if(NOT SLUICE_HAS_CLI11)
  return()
endif()

# A program's page is made from its --help, so the two cannot differ.
function(sluice_man_page program)
  if(NOT SLUICE_HAS_HELP2MAN OR SLUICE_SANITIZE OR CMAKE_CROSSCOMPILING)
    return()
  endif()
  set(page "${PROJECT_BINARY_DIR}/man/man1/${program}.1")
  file(MAKE_DIRECTORY "${PROJECT_BINARY_DIR}/man/man1")
  set(scripts "${PROJECT_SOURCE_DIR}/cmake/ManPage.cmake" "${PROJECT_SOURCE_DIR}/cmake/man_page.in")
  add_custom_command(OUTPUT "${page}" DEPENDS ${program} ${scripts} VERBATIM
    COMMAND "${CMAKE_COMMAND}" "-DHELP2MAN=${SLUICE_HELP2MAN}" "-DPROGRAM=$<TARGET_FILE:${program}>" "-DPAGE=${page}"
            -P "${PROJECT_SOURCE_DIR}/cmake/ManPage.cmake")
  add_custom_target(${program}-man ALL DEPENDS "${page}")
endfunction()

# sluice_tool(<target> SOURCES <source>... LIBRARIES <library>...). These sources only read flags, wait and print, and
# their parsers take long to optimise.
function(sluice_tool target)
  sluice_program(${target} ${ARGN} CLI11::CLI11 nlohmann_json::nlohmann_json)
  sluice_unity(${target})
  target_compile_options(${target} PRIVATE -O0)
  sluice_man_page(${target})
endfunction()

sluice_tool(sluice-replay SOURCES replay/main.cpp LIBRARIES sluice-replay-parts)
sluice_tool(sluice-stress SOURCES stress/main.cpp LIBRARIES sluice-stress-parts)
sluice_tool(sluice-weights SOURCES weights/main.cpp LIBRARIES sluice-weights-parts)
sluice_tool(sluice-doctor
  SOURCES doctor/census_report.cpp doctor/claiming.cpp doctor/estimate_report.cpp doctor/limits.cpp doctor/main.cpp
  LIBRARIES sluice-replay-parts)
sluice_tool(sluice-lease SOURCES lease/main.cpp LIBRARIES sluice-tools)

if(SLUICE_HAS_OPENBLAS)
  sluice_part(sluice-dense-example SOURCES dense/example.cpp LIBRARIES sluice-dense CLI11::CLI11)
  target_compile_options(sluice-dense-example PRIVATE -O0)
  sluice_program(sluice-cholesky SOURCES dense/cholesky.cpp LIBRARIES sluice-dense-example)
  sluice_program(sluice-gemm SOURCES dense/gemm.cpp LIBRARIES sluice-dense-example)
  sluice_man_page(sluice-cholesky)
  sluice_man_page(sluice-gemm)

  sluice_part(sluice-qualify-parts
    SOURCES qualify/isolate.cpp qualify/report.cpp qualify/sections.cpp
    LIBRARIES sluice-contract sluice-dense sluice-stress-parts nlohmann_json::nlohmann_json)
  target_compile_definitions(sluice-qualify-parts PRIVATE SLUICE_VERSION="${PROJECT_VERSION}")
  sluice_tool(sluice-qualify SOURCES qualify/main.cpp LIBRARIES sluice-qualify-parts)
endif()

# ThreadSanitizer cannot see inside cpp-httplib, and reports its statics.
if(SLUICE_HAS_HTTPLIB AND SLUICE_HAS_TOML AND SLUICE_HAS_SPDLOG AND SLUICE_HAS_PROMETHEUS AND NOT SLUICE_SANITIZE STREQUAL "thread")
  sluice_tool(sluice-broker
    SOURCES broker/answers.cpp broker/calls.cpp broker/check.cpp broker/config.cpp broker/connection.cpp
            broker/consumers.cpp broker/guard.cpp broker/log.cpp broker/main.cpp broker/members.cpp broker/metrics.cpp
            broker/ollama.cpp broker/routes.cpp broker/server.cpp broker/service.cpp broker/state_file.cpp
    LIBRARIES sluice-tools Boost::headers sluice-httplib sluice-prometheus sluice-spdlog sluice-toml)
endif()
