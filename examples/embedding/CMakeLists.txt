# Each of these sees only the public headers.
sluice_part(sluice-queue-device SOURCES queue_device.cpp LIBRARIES sluice::sluice Threads::Threads)

sluice_program(sluice-c-runtime SOURCES c_runtime.c c_device.c LIBRARIES sluice::sluice)
set_target_properties(sluice-c-runtime PROPERTIES C_STANDARD 11)

# The sanitizers cannot see into these runtimes, and report their synchronisation and their leaks.
if(SLUICE_SANITIZE)
  return()
endif()

sluice_program(sluice-flow-graph SOURCES flow_graph.cpp LIBRARIES sluice::sluice TBB::tbb)

find_package(OpenMP QUIET COMPONENTS CXX)
if(OpenMP_CXX_FOUND)
  sluice_program(sluice-openmp SOURCES openmp.cpp LIBRARIES sluice::sluice OpenMP::OpenMP_CXX)
endif()

set(MPI_CXX_SKIP_MPICXX ON CACHE BOOL "The example uses MPI's C interface")
find_package(MPI QUIET COMPONENTS CXX)
if(MPI_CXX_FOUND AND SLUICE_HAS_OPENBLAS)
  sluice_program(sluice-mpi-cholesky SOURCES mpi_cholesky.cpp LIBRARIES sluice::sluice MPI::MPI_CXX sluice-openblas)
endif()
