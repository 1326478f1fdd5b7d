find_package(GTest 1.11 REQUIRED CONFIG)
include(GoogleTest)

# sluice_suite(<target> SOURCES <source>... LIBRARIES <library>...)
function(sluice_suite target)
  sluice_program(${target} ${ARGN} GTest::gmock_main)
  target_include_directories(${target} PRIVATE "${CMAKE_CURRENT_SOURCE_DIR}")
  sluice_unity(${target})
  target_compile_options(${target} PRIVATE -O1)  # Assertion macros take minutes to optimise further.
  gtest_discover_tests(${target} DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 NO_PRETTY_VALUES PROPERTIES TIMEOUT 300)
endfunction()

sluice_suite(sluice-test-rules
  SOURCES
    rules/capacity_test.cpp
    rules/data_test.cpp
    rules/devices_test.cpp
    rules/eviction_test.cpp
    rules/requests_test.cpp
    rules/waiters_test.cpp
    rules/write_back_test.cpp
  LIBRARIES sluice::sluice)

sluice_program(sluice-simulate SOURCES simulation/main.cpp simulation/random_program.cpp LIBRARIES sluice::sluice fmt::fmt)
target_include_directories(sluice-simulate PRIVATE "${CMAKE_CURRENT_SOURCE_DIR}")
add_test(NAME Simulation.RandomProgramsGiveTheValuesOfASerialRun COMMAND sluice-simulate 1 3000)
