# A folder includes only those that are listed above it.
sluice_library(sluice sluice
  support/error.cpp

  backend/backend.cpp
  backend/host.cpp
  backend/link_test.cpp
  backend/simulator.cpp
  backend/world.cpp

  memory/arena.cpp
  memory/host_memory.cpp
  memory/stager.cpp

  coherence/datum.cpp
  coherence/placement.cpp
  coherence/registry.cpp

  manager/context.cpp
  manager/context_data.cpp
  manager/context_requests.cpp
  manager/core.cpp
  manager/core_progress.cpp
  manager/device.cpp
  manager/device_express.cpp
  manager/device_progress.cpp
  manager/device_reports.cpp
  manager/device_tasks.cpp
  manager/errors.cpp
  manager/fetcher.cpp
  manager/grant.cpp
  manager/host_copies.cpp
  manager/host_manager.cpp
  manager/in_flight.cpp
  manager/manager.cpp
  manager/manager_mail.cpp
  manager/pool.cpp
  manager/request.cpp
  manager/request_pool.cpp
  manager/reservation.cpp
  manager/residency.cpp
  manager/scope.cpp
  manager/waiters.cpp
  manager/window_search.cpp
  manager/write_back.cpp)
target_link_libraries(sluice PRIVATE Boost::headers TBB::tbb)

sluice_library(sluice-graph graph
  graph/annotate.cpp
  graph/cache_model.cpp
  graph/chains.cpp
  graph/compile.cpp
  graph/dot.cpp
  graph/executor.cpp
  graph/line_dealing.cpp
  graph/program.cpp
  graph/rehearsal.cpp
  graph/routing.cpp
  graph/set_growing.cpp
  graph/timeline.cpp
  graph/workers.cpp)
target_link_libraries(sluice-graph PUBLIC sluice PRIVATE TBB::tbb)

if(SLUICE_HAS_CUDA)
  sluice_library(sluice-cuda cuda backend/cuda.cpp backend/topology.cpp)
  target_link_libraries(sluice-cuda PUBLIC sluice CUDA::cudart PRIVATE PkgConfig::hwloc)
endif()
