find_package(PkgConfig REQUIRED)
pkg_check_modules(openblas REQUIRED IMPORTED_TARGET openblas)

sluice_program(sluice-quickstart SOURCES quickstart/quickstart.cpp LIBRARIES sluice::sluice)
sluice_program(sluice-quickstart-c SOURCES quickstart/quickstart.c LIBRARIES sluice::sluice)
add_subdirectory(embedding)

sluice_part(sluice-dense
  SOURCES dense/algorithms.cpp dense/example.cpp dense/kernels_blas.cpp dense/problem.cpp dense/solver.cpp
  LIBRARIES sluice-tools PkgConfig::openblas)
if(SLUICE_HAS_CUDA)
  target_sources(sluice-dense PRIVATE dense/kernels_cuda.cpp)
  target_link_libraries(sluice-dense PUBLIC CUDA::cublas CUDA::cusolver)
endif()

sluice_program(sluice-cholesky SOURCES cholesky.cpp LIBRARIES sluice-dense)
sluice_program(sluice-gemm SOURCES gemm.cpp LIBRARIES sluice-dense)

sluice_program(sluice-doctor
  SOURCES doctor/census_report.cpp doctor/main.cpp doctor/supervise.cpp
  LIBRARIES sluice-tools nlohmann_json::nlohmann_json)
target_include_directories(sluice-doctor PRIVATE "${CMAKE_CURRENT_SOURCE_DIR}")
sluice_unity(sluice-doctor)
target_compile_options(sluice-doctor PRIVATE -O0)  # It only waits, and its parsers take long to optimise.

# ThreadSanitizer cannot see inside cpp-httplib, and reports its statics.
if(SLUICE_SANITIZE STREQUAL "thread")
  return()
endif()

pkg_check_modules(httplib REQUIRED IMPORTED_TARGET cpp-httplib)
pkg_check_modules(toml REQUIRED IMPORTED_TARGET tomlplusplus>=3)
sluice_program(sluice-broker
  SOURCES broker/calls.cpp broker/config.cpp broker/consumers.cpp broker/files.cpp broker/main.cpp broker/ollama.cpp
          broker/routes.cpp broker/state_file.cpp
  LIBRARIES sluice-tools nlohmann_json::nlohmann_json PkgConfig::httplib PkgConfig::toml)
target_include_directories(sluice-broker PRIVATE "${CMAKE_CURRENT_SOURCE_DIR}")
sluice_unity(sluice-broker)
target_compile_options(sluice-broker PRIVATE -O0)  # As for the doctor.
