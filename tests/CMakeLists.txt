if(SLUICE_HAS_GTEST)
  include(Suites.cmake)
endif()

sluice_program(sluice-simulate
  SOURCES simulation/family_program.cpp simulation/main.cpp simulation/random_program.cpp support/disk_faults.cpp
  LIBRARIES sluice::sluice fmt::fmt)
sluice_unity(sluice-simulate)
target_include_directories(sluice-simulate PRIVATE "${CMAKE_CURRENT_SOURCE_DIR}")
if(NOT SLUICE_SANITIZE STREQUAL "thread")  # It has one thread.
  add_test(NAME Simulation.RandomProgramsGiveTheValuesOfASerialRun COMMAND sluice-simulate 1 3000)
endif()

sluice_program(sluice-test-static SOURCES programs/static_context.cpp LIBRARIES sluice-tools)
add_test(NAME Teardown.AStaticContextEndsCleanly COMMAND sluice-test-static)

# sluice_expect(<name> <status> <regex> <program> <argument>...), with the small trace as standard input.
function(sluice_expect name status says program)
  if(NOT TARGET ${program})
    return()
  endif()
  add_test(NAME ${name}
    COMMAND "${CMAKE_COMMAND}" -DSTATUS=${status} "-DSAYS=${says}" "-DINPUT=${PROJECT_SOURCE_DIR}/examples/small.trace"
            -P "${CMAKE_CURRENT_SOURCE_DIR}/programs/expect.cmake" -- $<TARGET_FILE:${program}> ${ARGN})
  set_tests_properties(${name} PROPERTIES TIMEOUT 300)
endfunction()

set(layers -P "${CMAKE_CURRENT_SOURCE_DIR}/programs/layers.cmake")
add_test(NAME Layers.NoIncludePointsTheWrongWay COMMAND "${CMAKE_COMMAND}" "-DLIB=${PROJECT_SOURCE_DIR}/lib" ${layers})
file(CONFIGURE OUTPUT upside-down/memory/arena.hpp CONTENT "#include \"coherence/datum.hpp\"\n")
file(CONFIGURE OUTPUT upside-down/place/waiters.hpp CONTENT "class Device;\n")
add_test(NAME Layers.OneThatDoesIsNamed COMMAND "${CMAKE_COMMAND}" "-DLIB=${CMAKE_CURRENT_BINARY_DIR}/upside-down" ${layers})
set_tests_properties(Layers.OneThatDoesIsNamed PROPERTIES
  PASS_REGULAR_EXPRESSION "Error.*memory/arena.hpp may not include from coherence.*Error.*place/waiters.hpp may not name Device")

add_test(NAME Docs.TheirCodeIsCompiled
  COMMAND "${CMAKE_COMMAND}" "-DROOT=${PROJECT_SOURCE_DIR}" -P "${CMAKE_CURRENT_SOURCE_DIR}/programs/docs.cmake")
add_test(NAME Docs.TheirLinksLeadSomewhere
  COMMAND "${CMAKE_COMMAND}" "-DROOT=${PROJECT_SOURCE_DIR}" -P "${CMAKE_CURRENT_SOURCE_DIR}/programs/links.cmake")
foreach(program bench broker cholesky doctor gemm lease qualify replay stress weights)
  sluice_expect(Programs.Version.${program} 0 "^sluice-${program} ${PROJECT_VERSION}\n" sluice-${program} --version)
endforeach()
sluice_expect(Programs.Quickstart 0 "updated 3 times" sluice-quickstart)
sluice_expect(Programs.QuickstartInC 0 "updated 3 times" sluice-quickstart-c)
sluice_expect(Tutorial.Step1 0 "the answer is 42" sluice-step1)
sluice_expect(Tutorial.Step2 0 "y ends with 110, and 32 MiB were loaded" sluice-step2)
sluice_expect(Tutorial.Step3 0 "8 iterations read 256 MiB of A\nx ends with 1/110," sluice-step3)
sluice_expect(Tutorial.Step4 0 "x ends with 1/110, .* through 8 MiB of host memory" sluice-step4)
sluice_expect(Guides.Spilling 0 "the sum is 2080. the host held at most 16 MiB, and [1-9][0-9] MiB went" sluice-spilling)
sluice_expect(Guides.SpillingRefusesAMissingFolder 1 "no/such/folder" sluice-spilling no/such/folder)
# These always print the same, and a guide shows it.
foreach(example giving-back hints histogram layers stuck)
  add_test(NAME Guides.Show.${example} COMMAND "${CMAKE_COMMAND}" "-DROOT=${PROJECT_SOURCE_DIR}"
    "-DPROGRAM=$<TARGET_FILE:sluice-${example}>" -P "${CMAKE_CURRENT_SOURCE_DIR}/programs/shown.cmake")
endforeach()
sluice_expect(Programs.ConjugateGradient 0 "which is 0.([012][0-9]|3[0-5]) of plain LRU.*the result is right" sluice-conjugate-gradient)
sluice_expect(Programs.Halos 0 "which is (0\\.[0-9]+|1\\.0[0-9]|1\\.10) of packing.*the result is right" sluice-halos)
sluice_expect(Programs.Lookups 0 "the result is right" sluice-lookups)
sluice_expect(Programs.Filter 0 "the result is right" sluice-filter)
sluice_expect(Programs.Cholesky 0 "to plan.*GFLOP/s with planning.*with LRU.*\\(ok\\)" sluice-cholesky -n 500 -t 48)
sluice_expect(Programs.CholeskyInAFile 0 "which is 1/8.[0-9] of the data.*\\(ok\\)" sluice-cholesky -n 500 -t 32 --matrix-in .)
sluice_expect(Programs.Gemm 0 "GFLOP/s.*with LRU.*\\(ok\\)" sluice-gemm -n 300 -t 64 --backend host --devices 2)
sluice_expect(Programs.ExampleRefusesTooLittleRoom 2 "cannot fit" sluice-gemm -n 300 --capacity 1KiB)
sluice_expect(Programs.ReplayJson 0
  "^{\"tasks\":3,\"loaded_bytes\":2097152,\"stored_bytes\":2097152,\"peer_bytes\":0,\"evictions\":0,\"parks\":0,\"wakeups\":0,\"futile_wakeups\":0,\"wall_seconds\":[^,]+,\"simulated_seconds\":[^,]+,\"plan_seconds\":[^,]+,\"host_peak_bytes\":0,\"disk_read_bytes\":0,\"disk_written_bytes\":0}"
  sluice-replay - --backend sim --json)
sluice_expect(Programs.ReplayTable 0 "values +all right" sluice-replay - --verify --capacity "3 MiB")
sluice_expect(Programs.ReplayRefusesTooLittleRoom 2 "line 3.*2101248.*1048576.*2.0 MiB.*1 MiB free.*raise the capacity" sluice-replay - --capacity 1MiB)
sluice_expect(Programs.ReplayRefusesMoreThanThereIs 2 "needs 1073[0-9]+.*MiB.* free: lower the capacity" sluice-replay - --capacity 1024TiB)
sluice_expect(Programs.ReplayRefusesAMissingFile 2 "cannot be opened" sluice-replay no.trace)
sluice_expect(Programs.ReplayRefusesABadFlag 2 "'fifo' is not one of" sluice-replay - --policy fifo)
sluice_expect(Programs.ReplayStreams 0 "values +all right" sluice-replay - --policy stream --window 2 --verify --capacity 3MiB)
sluice_expect(Programs.ReplayHasAWindowOnlyForAStream 2 "needs --policy stream" sluice-replay - --window 2)
sluice_expect(Programs.ReplayRefusesAnEmptyWindow 2 "window" sluice-replay - --policy stream --window 0)
sluice_expect(Programs.ReplayRefusesAMissingSpillFolder 2 "no/such/folder" sluice-replay - --spill no/such/folder)
sluice_expect(Programs.ReplaySweeps 0 "capacity +lru +adaptive +hints +reorder\n +2.0+ MiB +[0-9.]+ MiB +[0-9.e-]+ s" sluice-replay - --sweep)
sluice_expect(Programs.ReplaySweepsOnlyOnTheSimulator 2 "only runs on" sluice-replay - --sweep --backend host)
sluice_expect(Programs.ReplayCounters 0 "device 0\ntasks +2\n" sluice-replay - --counters)
sluice_expect(Programs.ReplayRefusesATimelineItCannotWrite 2 "cannot be written" sluice-replay - --timeline no/such/folder)
sluice_expect(Programs.StressOnThreeHostDevices 0 "0 wrong values.*passed" sluice-stress --devices 3 --threads 8 --tasks 20000 --largest 4KiB)
sluice_expect(Programs.StressWithADisk 0 "[1-9][0-9]* mirrors evicted.*0 wrong values.*passed"
  sluice-stress --devices 2 --threads 6 --tasks 20000 --largest 4KiB --host-memory 16KiB --spill .)
sluice_expect(Programs.StressTakesADuration 0 "passed" sluice-stress --duration 50ms --watchdog 5m --largest 4k)
sluice_expect(Programs.StressOnSimulatedDevices 0 "0 wrong values.*passed" sluice-stress --backend sim --devices 2 --tasks 20000 --largest 4KiB)

sluice_expect(Programs.StressWithSharedCopies 0 "0 wrong values.*passed" sluice-stress --backend sim --machine pcie5 --tasks 20000 --largest 4KiB)
sluice_expect(Programs.ReplayOnAMachine 0 "simulated time" sluice-replay - --backend sim --machine pcie4 --verify)
sluice_expect(Programs.ReplayHasMachinesOnlyOnTheSimulator 2 "only applies to" sluice-replay - --machine pcie4)
sluice_expect(Programs.Qualify 0 "7/7.*## GEMM.*with planning.*Result: passed" sluice-qualify --backend host --small)

if(SLUICE_HAS_CUDA AND TARGET sluice-qualify)
  add_library(sluice-old-driver SHARED support/old_driver.c)
  set_target_properties(sluice-old-driver PROPERTIES OUTPUT_NAME cuda SOVERSION 1 LIBRARY_OUTPUT_DIRECTORY old-driver)
  sluice_expect(Programs.AnOldDriverIsCalledThat 2 "driver is too old .it supports CUDA 10.2" sluice-qualify)
  set_tests_properties(Programs.AnOldDriverIsCalledThat PROPERTIES
    ENVIRONMENT_MODIFICATION "LD_LIBRARY_PATH=path_list_prepend:$<TARGET_FILE_DIR:sluice-old-driver>")
endif()

if(NOT SLUICE_SANITIZE)
  add_test(NAME Headers.AskForCxx20
    COMMAND "${CMAKE_COMMAND}" "-DCOMPILER=${CMAKE_CXX_COMPILER}" "-DINCLUDE=${PROJECT_SOURCE_DIR}/include"
            -P "${CMAKE_CURRENT_SOURCE_DIR}/programs/standard.cmake")
endif()

set(some "[1-9][0-9]*")
set(under_pressure "evictions +${some}.*parks +${some}.*")
sluice_expect(Embedding.CRuntime 0 "${under_pressure}with 1 thread, the result is right" sluice-c-runtime)
sluice_expect(Embedding.FlowGraph 0 "${under_pressure}the result is right" sluice-flow-graph)
sluice_expect(Embedding.OpenMP 0 "${under_pressure}the result is right" sluice-openmp)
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
  foreach(model token token:NO_RECHECK parking parking:NO_EARMARK parking:NO_WRITE_BACK parking:ENDLESS_OVERTAKING
          hold_and_wait hold_and_wait:NO_BACK_OFF hold_and_wait:NO_LOOSENING hold_and_wait:NO_LETTER
          write_back write_back:SOURCE_VERSION write_back:SUPERSEDED_OWES write_back:TRANSFER_AHEAD write_back:WRITER_AHEAD
          write_back:HEIR_NOT_ASKED tiers tiers:NO_BYPASS tiers:NO_CLAIM tiers:NO_SPILL)
    string(REPLACE ":" ";" arguments ${model})
    add_test(NAME Models.${model} COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/models/check" ${arguments})
  endforeach()
endif()
