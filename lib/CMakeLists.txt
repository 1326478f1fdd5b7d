set(c_interface capi/backends.cpp capi/contexts.cpp capi/errors.cpp capi/requests.cpp capi/scheduling.cpp)

# The core and the compiler both have these. They are in no unity group, so a static link takes them once.
sluice_objects(sluice-geometry support/atlas.cpp support/boxes.cpp)

set(parts parts/claims.cpp parts/families.cpp parts/families_claims.cpp parts/family.cpp parts/haul_plan.cpp
  parts/serving.cpp parts/serving_homes.cpp)

# A folder includes only those that are listed above it.
sluice_library(sluice sluice
  support/check.cpp
  support/error.cpp
  support/failure.cpp
  support/lifeline.cpp

  backend/backend.cpp
  backend/driver.cpp
  backend/host.cpp
  backend/link_test.cpp
  backend/simulator.cpp
  backend/world.cpp

  observe/counters.cpp
  observe/journal.cpp
  observe/json.cpp
  observe/trace.cpp

  dispatch/lifetime.cpp
  dispatch/manager.cpp
  dispatch/scope.cpp

  memory/arena.cpp
  memory/file.cpp
  memory/host_memory.cpp
  memory/pool_memory.cpp
  memory/stager.cpp

  coherence/datum.cpp
  coherence/datum_accesses.cpp
  coherence/datum_family.cpp
  coherence/datum_pending.cpp
  coherence/datum_tiers.cpp
  coherence/herald.cpp
  coherence/homes.cpp
  coherence/placement.cpp
  coherence/registry.cpp

  ${parts}

  cache/cache.cpp
  cache/clearings.cpp
  cache/duel.cpp
  cache/guesser.cpp
  cache/ledger.cpp
  cache/racks.cpp
  cache/reserver.cpp
  cache/residency.cpp
  cache/tenancy.cpp
  cache/window_search.cpp

  transfer/batcher.cpp
  transfer/disk_queue.cpp
  transfer/in_flight.cpp

  request/accesses.cpp
  request/claiming.cpp
  request/commons.cpp
  request/errors.cpp
  request/granted.cpp
  request/handoff.cpp
  request/request_pool.cpp
  request/tied_room.cpp
  request/ties.cpp
  request/turnstile.cpp

  place/device.cpp
  place/disk.cpp
  place/fetcher.cpp
  place/headroom.cpp
  place/host.cpp
  place/host_room.cpp
  place/mirrors.cpp
  place/prelude.cpp
  place/resizer.cpp
  place/shortages.cpp
  place/siding.cpp
  place/site.cpp
  place/stages.cpp
  place/streams.cpp
  place/waiters.cpp
  place/write_back.cpp

  api/context.cpp
  api/context_data.cpp
  api/context_requests.cpp
  api/context_resize.cpp
  api/context_retire.cpp
  api/core.cpp
  api/grant.cpp
  api/hauling.cpp
  api/sums.cpp

  ${c_interface})
# Packages that are only headers are not needed again by a program that links a static sluice.
target_link_libraries(sluice PRIVATE TBB::tbb
  $<BUILD_INTERFACE:Boost::headers> $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)
target_compile_definitions(sluice PRIVATE SLUICE_VERSION="${PROJECT_VERSION}")
# What no plain task passes through is a second unit, which compiles beside the first.
set(edges ${c_interface} ${parts} api/hauling.cpp observe/json.cpp)
set_source_files_properties(${edges} PROPERTIES UNITY_GROUP edges)
get_target_property(core sluice SOURCES)
list(REMOVE_ITEM core ${edges})
set_source_files_properties(${core} PROPERTIES UNITY_GROUP core)
set_target_properties(sluice PROPERTIES UNITY_BUILD_MODE GROUP)
target_sources(sluice PRIVATE $<TARGET_OBJECTS:sluice-geometry>)

sluice_library(sluice-graph graph
  graph/annotate.cpp
  graph/atoms.cpp
  graph/cache_model.cpp
  graph/commuting.cpp
  graph/compile.cpp
  graph/compile_window.cpp
  graph/dot.cpp
  graph/execute/binding.cpp
  graph/execute/executor.cpp
  graph/execute/lanes.cpp
  graph/execute/routing.cpp
  graph/execute/run.cpp
  graph/lowering.cpp
  graph/offered_order.cpp
  graph/order/flood.cpp
  graph/order/lives.cpp
  graph/order/part.cpp
  graph/order/residents_first.cpp
  graph/order/slice_or_bisect.cpp
  graph/order/slicer.cpp
  graph/order/sweep.cpp
  graph/order/sweeper.cpp
  graph/order/traffic.cpp
  graph/order/turn.cpp
  graph/order/walks.cpp
  graph/places.cpp
  graph/program.cpp
  graph/rehearsal.cpp
  graph/search/budget.cpp
  graph/search/contest.cpp
  graph/search/field.cpp
  graph/search/orderer.cpp
  graph/search/proposals.cpp
  graph/search/scale.cpp
  graph/search/spreading.cpp
  graph/sequence/admission.cpp
  graph/sequence/backlog.cpp
  graph/sequence/devices.cpp
  graph/sequence/relatives.cpp
  graph/sequence/sequence.cpp
  graph/sequence/sequencer.cpp
  graph/sequence/sequencer_planning.cpp
  graph/sequence/sequencer_waiting.cpp
  graph/sequence/window.cpp
  graph/spread/abreast.cpp
  graph/spread/chains.cpp
  graph/spread/dealing.cpp
  graph/spread/interleave.cpp
  graph/spread/kin.cpp
  graph/time_model.cpp

  capi/sequences.cpp)
target_sources(sluice-graph PRIVATE $<TARGET_OBJECTS:sluice-geometry>)
target_link_libraries(sluice-graph PUBLIC sluice PRIVATE TBB::tbb $<BUILD_INTERFACE:Boost::headers>)

sluice_library(sluice-share share
  share/admission.cpp
  share/arbiter.cpp
  share/arbiter_requests.cpp
  share/arbiter_restores.cpp
  share/arbiter_victims.cpp
  share/arbiter_warden.cpp
  share/breaches.cpp
  share/census.cpp
  share/choice.cpp
  share/claim.cpp
  share/context_consumer.cpp
  share/control_groups.cpp
  share/estimate.cpp
  share/lease_book.cpp
  share/nvml.cpp
  share/probes.cpp
  share/roster.cpp
  share/system.cpp
  share/watcher.cpp)
target_link_libraries(sluice-share PUBLIC sluice PRIVATE ${CMAKE_DL_LIBS})

# The broker's client only waits and parses, and its libraries take long to optimise.
sluice_objects(sluice-client share/client.cpp share/connection.cpp share/membership.cpp share/remote.cpp)
sluice_unity(sluice-client)
target_link_libraries(sluice-client PRIVATE nlohmann_json::nlohmann_json)
target_compile_options(sluice-client PRIVATE -O0)
# Each of its event loops has one thread, and ThreadSanitizer cannot compile a fence.
target_compile_definitions(sluice-client PRIVATE BOOST_ASIO_DISABLE_FENCED_BLOCK)
target_sources(sluice-share PRIVATE $<TARGET_OBJECTS:sluice-client>)

if(SLUICE_HAS_CUDA)
  target_link_libraries(sluice-share PRIVATE CUDA::cudart)
  target_compile_definitions(sluice-share PRIVATE SLUICE_HAS_CUDA)
  # A linker with a sysroot, such as conda's, does not follow a library's own path to the CUDA runtime.
  get_filename_component(cudart_folder "${CUDA_cudart_LIBRARY}" DIRECTORY)
  target_link_options(sluice-share INTERFACE "$<BUILD_INTERFACE:LINKER:-rpath-link=${cudart_folder}>")
  sluice_library(sluice-cuda cuda
    backend/cuda/backend.cpp
    backend/cuda/events.cpp
    backend/cuda/host_link.cpp
    backend/cuda/mapped_pools.cpp
    backend/cuda/pinned_ranges.cpp
    backend/cuda/topology.cpp
    capi/cuda.cpp)
  target_link_libraries(sluice-cuda PUBLIC sluice CUDA::cudart
    PRIVATE PkgConfig::hwloc $<BUILD_INTERFACE:Boost::headers> ${CMAKE_DL_LIBS})
endif()

if(SLUICE_HAS_OPENCL)
  sluice_library(sluice-opencl opencl
    backend/opencl/backend.cpp
    backend/opencl/box_copier.cpp
    backend/opencl/copies.cpp
    backend/opencl/devices.cpp
    backend/opencl/events.cpp
    backend/opencl/memory.cpp
    backend/opencl/queues.cpp
    capi/opencl.cpp)
  target_link_libraries(sluice-opencl PUBLIC sluice OpenCL::OpenCL)
endif()
