# A project of its own. Copy this folder, and point it at an installed sluice or at a repository:
#   cmake -S . -B build -DCMAKE_PREFIX_PATH=/where/sluice/is
#   cmake -S . -B build -DSLUICE_GIT_URL=/path/or/url
cmake_minimum_required(VERSION 3.22)
project(quickstart LANGUAGES C CXX)

set(SLUICE_GIT_URL "" CACHE STRING "Build sluice from this repository, in place of an installed one")
set(SLUICE_GIT_TAG main CACHE STRING "The branch, tag or commit to build")

if(SLUICE_GIT_URL)
  include(FetchContent)
  FetchContent_Declare(sluice GIT_REPOSITORY "${SLUICE_GIT_URL}" GIT_TAG "${SLUICE_GIT_TAG}")
  FetchContent_MakeAvailable(sluice)
else()
  find_package(sluice 0.1 REQUIRED)
endif()

add_executable(quickstart quickstart.cpp)
target_link_libraries(quickstart PRIVATE sluice::graph)

add_executable(quickstart-c quickstart.c)
target_link_libraries(quickstart-c PRIVATE sluice::sluice)
