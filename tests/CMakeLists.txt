find_package(GTest 1.11 REQUIRED CONFIG)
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
    rules/capacity_test.cpp
    rules/data_test.cpp
    rules/devices_test.cpp
    rules/eviction_test.cpp
    rules/express_test.cpp
    rules/requests_test.cpp
    rules/tenants_test.cpp
    rules/waiters_test.cpp
    rules/write_back_test.cpp
  LIBRARIES sluice::sluice)

sluice_program(sluice-simulate SOURCES simulation/main.cpp simulation/random_program.cpp LIBRARIES sluice::sluice fmt::fmt)
sluice_unity(sluice-simulate)
target_include_directories(sluice-simulate PRIVATE "${CMAKE_CURRENT_SOURCE_DIR}")
if(NOT SLUICE_SANITIZE STREQUAL "thread")  # It has one thread.
  add_test(NAME Simulation.RandomProgramsGiveTheValuesOfASerialRun COMMAND sluice-simulate 1 3000)
endif()

sluice_suite(sluice-test-contract
  SOURCES contract/backend_test.cpp contract/context_test.cpp contract/pressure_test.cpp
  LIBRARIES sluice-dense)
if(SLUICE_HAS_CUDA)
  target_sources(sluice-test-contract PRIVATE contract/cuda_guest_test.cpp)
  add_library(sluice-nvtx-printer MODULE support/nvtx_printer.cpp)
  sluice_configure(sluice-nvtx-printer)
  target_link_libraries(sluice-nvtx-printer PRIVATE CUDA::toolkit)
endif()

find_package(rapidcheck REQUIRED CONFIG)
sluice_suite(sluice-test-graph
  SOURCES graph/compiler_test.cpp graph/executor_test.cpp programs/replay_test.cpp
  LIBRARIES sluice-replay-parts rapidcheck)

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

sluice_suite(sluice-test-share
  SOURCES share/admission_test.cpp share/arbiter_test.cpp share/census_test.cpp share/doctor_test.cpp share/watcher_test.cpp
  LIBRARIES sluice-tools nlohmann_json::nlohmann_json)
add_dependencies(sluice-test-share sluice-doctor sluice-nvml-stand-in sluice-no-driver)
target_include_directories(sluice-test-share PRIVATE "${PROJECT_SOURCE_DIR}/lib")
target_compile_definitions(sluice-test-share PRIVATE
  SLUICE_STAND_INS="$<TARGET_FILE_DIR:sluice-nvml-stand-in>" SLUICE_DOCTOR="$<TARGET_FILE:sluice-doctor>")

if(TARGET sluice-broker)
  find_package(PkgConfig REQUIRED)
  pkg_check_modules(httplib REQUIRED IMPORTED_TARGET cpp-httplib)
  sluice_suite(sluice-test-broker
    SOURCES broker/input_test.cpp broker/leases_test.cpp
    LIBRARIES sluice-tools nlohmann_json::nlohmann_json PkgConfig::httplib)
  add_dependencies(sluice-test-broker sluice-broker sluice-nvml-stand-in sluice-no-driver)
  target_compile_definitions(sluice-test-broker PRIVATE
    SLUICE_STAND_INS="$<TARGET_FILE_DIR:sluice-nvml-stand-in>" SLUICE_BROKER="$<TARGET_FILE:sluice-broker>"
    SLUICE_EXAMPLE_CONFIG="${PROJECT_SOURCE_DIR}/examples/broker/broker.toml")
  # The CPU stand-in for CUDA, if it lies beside the checkout and has what it needs to build itself.
  set(cuda_on_cpu "${PROJECT_SOURCE_DIR}/../shared/cuda-on-cpu/run")
  find_file(SLUICE_LAPACKE_HEADER lapacke.h)
  if(SLUICE_HAS_CUDA AND CUDAToolkit_VERSION_MAJOR EQUAL 13 AND SLUICE_LAPACKE_HEADER AND EXISTS "${cuda_on_cpu}")
    target_compile_definitions(sluice-test-broker PRIVATE SLUICE_CUDA_ON_CPU="${cuda_on_cpu}")
  endif()
endif()

sluice_program(sluice-test-static SOURCES programs/static_context.cpp LIBRARIES sluice-tools)
add_test(NAME Teardown.AStaticContextEndsCleanly COMMAND sluice-test-static)

# sluice_expect(<name> <status> <regex> <program> <argument>...), with the small trace as standard input.
function(sluice_expect name status says program)
  add_test(NAME ${name}
    COMMAND "${CMAKE_COMMAND}" -DSTATUS=${status} "-DSAYS=${says}" "-DINPUT=${PROJECT_SOURCE_DIR}/examples/small.trace"
            -P "${CMAKE_CURRENT_SOURCE_DIR}/programs/expect.cmake" -- $<TARGET_FILE:${program}> ${ARGN})
  set_tests_properties(${name} PROPERTIES TIMEOUT 300)
endfunction()

add_test(NAME Docs.TheirCodeIsCompiled
  COMMAND "${CMAKE_COMMAND}" "-DROOT=${PROJECT_SOURCE_DIR}" -P "${CMAKE_CURRENT_SOURCE_DIR}/programs/docs.cmake")
sluice_expect(Programs.Quickstart 0 "updated 3 times" sluice-quickstart)
sluice_expect(Programs.QuickstartInC 0 "updated 3 times" sluice-quickstart-c)
sluice_expect(Programs.Cholesky 0 "GFLOP/s.*with LRU.*\\(ok\\)" sluice-cholesky -n 500 -t 48)
sluice_expect(Programs.Gemm 0 "GFLOP/s.*with LRU.*\\(ok\\)" sluice-gemm -n 300 -t 64 --backend host --devices 2)
sluice_expect(Programs.ExampleRefusesTooLittleRoom 2 "cannot fit" sluice-gemm -n 300 --capacity 1KiB)
sluice_expect(Programs.ReplayJson 0
  "^{\"tasks\":3,\"loaded_bytes\":2097152,\"stored_bytes\":2097152,\"peer_bytes\":0,\"evictions\":0,\"parks\":0,\"wakeups\":0,\"futile_wakeups\":0,\"wall_seconds\":[^,]+,\"simulated_seconds\":[^,]+}"
  sluice-replay - --backend sim --json)
sluice_expect(Programs.ReplayTable 0 "values +all right" sluice-replay - --verify --capacity "3 MiB")
sluice_expect(Programs.ReplayRefusesTooLittleRoom 2 "line 3.*2101248.*1048576.*2.0 MiB.*1 MiB free.*raise the capacity" sluice-replay - --capacity 1MiB)
sluice_expect(Programs.ReplayRefusesMoreThanThereIs 2 "needs 1073[0-9]+.*MiB.* free: lower the capacity" sluice-replay - --capacity 1024TiB)
sluice_expect(Programs.ReplayRefusesAMissingFile 2 "cannot be opened" sluice-replay no.trace)
sluice_expect(Programs.ReplayRefusesABadFlag 2 "'fifo' is not one of" sluice-replay - --policy fifo)
sluice_expect(Programs.ReplaySweeps 0 "capacity +lru +hints +reorder\n +2.0+ MiB" sluice-replay - --sweep)
sluice_expect(Programs.ReplaySweepsOnlyOnTheSimulator 2 "only runs on" sluice-replay - --sweep --backend host)
sluice_expect(Programs.ReplayCounters 0 "device 0\ntasks +2\n" sluice-replay - --counters)
sluice_expect(Programs.ReplayRefusesATimelineItCannotWrite 2 "cannot be written" sluice-replay - --timeline no/such/folder)
sluice_expect(Programs.StressOnThreeHostDevices 0 "0 wrong values.*passed" sluice-stress --devices 3 --threads 8 --tasks 20000 --largest 4KiB)
sluice_expect(Programs.StressOnSimulatedDevices 0 "0 wrong values.*passed" sluice-stress --backend sim --devices 2 --tasks 20000 --largest 4KiB)

set(some "[1-9][0-9]*")
set(under_pressure "evictions +${some}.*parks +${some}.*")
sluice_expect(Embedding.CRuntime 0 "${under_pressure}with 1 thread, the result is right" sluice-c-runtime)
if(TARGET sluice-flow-graph)
  sluice_expect(Embedding.FlowGraph 0 "${under_pressure}the result is right" sluice-flow-graph)
endif()
if(TARGET sluice-openmp)
  sluice_expect(Embedding.OpenMP 0 "${under_pressure}the result is right" sluice-openmp)
endif()
if(TARGET sluice-mpi-cholesky)
  # sluice_expect_mpi(<name> <ranks> <tiles received on a device> <argument>...), over shared memory and loopback alone.
  function(sluice_expect_mpi name ranks received)
    add_test(NAME ${name} COMMAND "${MPIEXEC_EXECUTABLE}" ${MPIEXEC_NUMPROC_FLAG} ${ranks} $<TARGET_FILE:sluice-mpi-cholesky> ${ARGN})
    set_tests_properties(${name} PROPERTIES TIMEOUT 120 RESOURCE_LOCK mpi
      PASS_REGULAR_EXPRESSION "${ranks} ranks: ${some} evictions, ${some} results pushed out, ${received} tiles .*\\(ok\\)"
      ENVIRONMENT "OMPI_ALLOW_RUN_AS_ROOT=1;OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1;OMPI_MCA_rmaps_base_oversubscribe=1;OMPI_MCA_plm=isolated;OMPI_MCA_pml=ob1;OMPI_MCA_btl=self,vader;OMPI_MCA_btl_vader_single_copy_mechanism=none;OMPI_MCA_oob_tcp_if_include=lo")
  endfunction()
  foreach(ranks 2 4)
    sluice_expect_mpi(Embedding.MpiOn${ranks}Ranks ${ranks} 0)
    sluice_expect_mpi(Embedding.MpiOn${ranks}RanksWithADeviceNetwork ${ranks} "${some}" --device-network)
  endforeach()
endif()

find_program(SLUICE_SPIN spin)
if(SLUICE_SPIN AND NOT SLUICE_SANITIZE)
  foreach(model token token:NO_RECHECK parking parking:NO_CLAIM parking:NO_WRITE_BACK parking:ENDLESS_OVERTAKING
          write_back write_back:SOURCE_VERSION write_back:SUPERSEDED_OWES write_back:TRANSFER_AHEAD write_back:WRITER_AHEAD)
    string(REPLACE ":" ";" arguments ${model})
    add_test(NAME Models.${model} COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/models/check" ${arguments})
  endforeach()
endif()
