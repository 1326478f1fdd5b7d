# The GoogleTest suites. Each is left out with the programs and packages that it needs.
include(GoogleTest)

# sluice_suite(<target> SOURCES <source>... LIBRARIES <library>...). Its tests are labelled with the end of its name.
function(sluice_suite target)
  string(REPLACE sluice-test- "" label ${target})
  sluice_program(${target} ${ARGN} GTest::gmock_main)
  target_include_directories(${target} PRIVATE "${CMAKE_CURRENT_SOURCE_DIR}")
  sluice_unity(${target})
  target_compile_options(${target} PRIVATE -O0 -fno-sanitize=undefined)  # Either takes minutes over assertion macros.
  gtest_discover_tests(${target} DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 NO_PRETTY_VALUES
    PROPERTIES LABELS ${label} TIMEOUT 300 ENVIRONMENT "RC_PARAMS=seed=1 max_success=200")
endfunction()

sluice_suite(sluice-test-rules
  SOURCES
    rules/adaptive_test.cpp
    rules/calls_test.cpp
    rules/capacity_test.cpp
    rules/commuting_test.cpp
    rules/data_test.cpp
    rules/devices_test.cpp
    rules/disk_test.cpp
    rules/eviction_test.cpp
    rules/fairness_test.cpp
    rules/guest_streams_test.cpp
    rules/hold_and_wait_test.cpp
    rules/host_failures_test.cpp
    rules/host_tier_test.cpp
    rules/in_place_test.cpp
    rules/layering_test.cpp
    rules/links_test.cpp
    rules/mail_test.cpp
    rules/pacing_test.cpp
    rules/parts_test.cpp
    rules/reductions_test.cpp
    rules/requests_test.cpp
    rules/shortcuts_test.cpp
    rules/sizes_test.cpp
    rules/tenants_test.cpp
    rules/waiters_test.cpp
    rules/workspaces_test.cpp
    rules/write_back_test.cpp
    support/disk_faults.cpp
  LIBRARIES sluice::sluice)

# It replaces operator new and pthread_create, so it is a program of its own.
sluice_suite(sluice-test-failures
  SOURCES failures/c_sweep_test.cpp failures/disk_sweep_test.cpp failures/injection.cpp failures/sequence_sweep_test.cpp
          failures/parts_sweep_test.cpp failures/sum_sweep_test.cpp failures/sweep_test.cpp
  LIBRARIES sluice::graph ${CMAKE_DL_LIBS})

if(SLUICE_HAS_OPENBLAS)
  sluice_suite(sluice-test-contract
    SOURCES contract/checks_test.cpp contract/context_test.cpp contract/pressure_test.cpp
    LIBRARIES sluice-contract sluice-dense)
endif()
if(SLUICE_HAS_OPENBLAS AND SLUICE_HAS_CUDA)
  target_sources(sluice-test-contract
    PRIVATE contract/cuda_guest_test.cpp contract/cuda_pinning_test.cpp contract/cuda_pool_test.cpp
            contract/cuda_streams_test.cpp)
  add_library(sluice-nvtx-printer MODULE support/nvtx_printer.cpp)
  sluice_configure(sluice-nvtx-printer)
  target_link_libraries(sluice-nvtx-printer PRIVATE CUDA::toolkit)
endif()

# It replaces some of OpenCL's functions, so it is a program of its own.
if(SLUICE_HAS_OPENCL)
  sluice_suite(sluice-test-opencl
    SOURCES contract/opencl_queues_test.cpp contract/opencl_spy.cpp contract/opencl_test.cpp
    LIBRARIES sluice-tools ${CMAKE_DL_LIBS})
endif()

if(SLUICE_HAS_RAPIDCHECK)
  sluice_suite(sluice-test-graph
    SOURCES graph/compiler_test.cpp graph/executor_test.cpp graph/time_test.cpp programs/machines_test.cpp
            programs/replay_test.cpp programs/weights_test.cpp
    LIBRARIES sluice-replay-parts sluice-weights-parts rapidcheck)
  if(NOT SLUICE_SANITIZE STREQUAL "thread")  # They have one thread.
    target_sources(sluice-test-graph PRIVATE graph/order_property_test.cpp graph/order_test.cpp)
  endif()
endif()

sluice_suite(sluice-test-sequence
  SOURCES graph/parts_test.cpp graph/sequence_edges_test.cpp graph/sequence_property_test.cpp graph/sequence_test.cpp
          graph/unordered_test.cpp
  LIBRARIES sluice-replay-parts)

# These need no context. They are built from the layers that they test and the ones that those rest on, so a call up to
# a later layer does not link.
set(lib "${PROJECT_SOURCE_DIR}/lib")
file(GLOB lower_layers CONFIGURE_DEPENDS
  "${lib}/support/*.cpp" "${lib}/dispatch/*.cpp" "${lib}/memory/*.cpp" "${lib}/coherence/*.cpp" "${lib}/cache/*.cpp"
  "${lib}/transfer/*.cpp")
list(FILTER lower_layers EXCLUDE REGEX "support/(atlas|boxes)")
sluice_suite(sluice-test-units
  SOURCES
    ${lower_layers} "${lib}/backend/backend.cpp" "${lib}/backend/driver.cpp"
    "${lib}/backend/cuda/pinned_ranges.cpp" "${lib}/observe/journal.cpp"
    units/cache_test.cpp units/check_test.cpp units/crowding_test.cpp units/hand_over_test.cpp
    units/pinned_ranges_test.cpp units/transfer_test.cpp
  LIBRARIES Boost::headers TBB::tbb fmt::fmt Threads::Threads)
target_include_directories(sluice-test-units PRIVATE "${PROJECT_SOURCE_DIR}/include" "${lib}")

if(TARGET sluice-qualify)
  sluice_suite(sluice-test-qualify SOURCES programs/qualify_test.cpp LIBRARIES sluice-qualify-parts)
endif()

sluice_suite(sluice-test-edges
  SOURCES edges/c_interface_test.cpp edges/reports_test.cpp
  LIBRARIES sluice-replay-parts nlohmann_json::nlohmann_json)

# The stand-in has the real library's name, in a folder of its own. So has an empty CUDA driver, which keeps a machine's
# real cards out of the tests that use the stand-in.
function(sluice_stand_in target name)
  add_library(${target} SHARED ${ARGN})
  sluice_configure(${target})
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${name} SOVERSION 1 LIBRARY_OUTPUT_DIRECTORY stand-ins)
  target_compile_options(${target} PRIVATE -O0 -fno-sanitize=undefined)
endfunction()
sluice_stand_in(sluice-nvml-stand-in nvidia-ml support/nvml_stand_in.cpp)
target_link_libraries(sluice-nvml-stand-in PRIVATE nlohmann_json::nlohmann_json)
file(CONFIGURE OUTPUT no_driver.c CONTENT "int sluice_no_driver;\n")
sluice_stand_in(sluice-no-driver cuda "${CMAKE_CURRENT_BINARY_DIR}/no_driver.c")

if(TARGET sluice-doctor)
  sluice_suite(sluice-test-share
    SOURCES share/admission_test.cpp share/arbiter_test.cpp share/census_test.cpp share/doctor_test.cpp
            share/quantities_test.cpp share/upkeep_test.cpp share/urgency_test.cpp share/watcher_test.cpp
            "${lib}/programs/doctor/limits.cpp"
    LIBRARIES sluice-tools nlohmann_json::nlohmann_json)
  add_dependencies(sluice-test-share sluice-doctor sluice-nvml-stand-in sluice-no-driver)
  target_include_directories(sluice-test-share PRIVATE "${PROJECT_SOURCE_DIR}/lib")
  target_compile_definitions(sluice-test-share PRIVATE
    SLUICE_STAND_INS="$<TARGET_FILE_DIR:sluice-nvml-stand-in>" SLUICE_DOCTOR="$<TARGET_FILE:sluice-doctor>")
endif()

if(TARGET sluice-broker)
  sluice_suite(sluice-test-broker
    SOURCES broker/client_test.cpp broker/input_test.cpp broker/leases_test.cpp broker/ollama_test.cpp
            broker/service_test.cpp
    LIBRARIES sluice-tools nlohmann_json::nlohmann_json sluice-httplib)
  add_dependencies(sluice-test-broker sluice-broker sluice-lease sluice-neighbour sluice-nvml-stand-in sluice-no-driver)
  target_compile_definitions(sluice-test-broker PRIVATE
    SLUICE_STAND_INS="$<TARGET_FILE_DIR:sluice-nvml-stand-in>" SLUICE_BROKER="$<TARGET_FILE:sluice-broker>"
    SLUICE_LEASE="$<TARGET_FILE:sluice-lease>" SLUICE_NEIGHBOUR="$<TARGET_FILE:sluice-neighbour>"
    SLUICE_FIRST_RELEASE="${CMAKE_CURRENT_SOURCE_DIR}/broker/first_release"
    SLUICE_EXAMPLE_CONFIG="${PROJECT_SOURCE_DIR}/examples/broker.toml")
  # The CPU stand-in for CUDA, if it lies beside the checkout and has what it needs to build itself.
  set(cuda_on_cpu "${PROJECT_SOURCE_DIR}/../shared/cuda-on-cpu/run")
  find_file(SLUICE_LAPACKE_HEADER lapacke.h)
  if(SLUICE_HAS_CUDA AND CUDAToolkit_VERSION_MAJOR EQUAL 13 AND SLUICE_LAPACKE_HEADER AND EXISTS "${cuda_on_cpu}")
    target_compile_definitions(sluice-test-broker PRIVATE SLUICE_CUDA_ON_CPU="${cuda_on_cpu}")
  endif()
endif()
