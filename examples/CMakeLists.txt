sluice_program(sluice-quickstart SOURCES quickstart/quickstart.cpp LIBRARIES sluice::graph)
sluice_program(sluice-quickstart-c SOURCES quickstart/quickstart.c LIBRARIES sluice::sluice)
sluice_program(sluice-conjugate-gradient SOURCES solver/conjugate_gradient.cpp LIBRARIES sluice::graph)
foreach(example filter halos lookups)
  sluice_program(sluice-${example} SOURCES parts/${example}.cpp LIBRARIES sluice::graph)
endforeach()
foreach(step step1 step2 step3 step4)
  sluice_program(sluice-${step} SOURCES tutorial/${step}.cpp LIBRARIES sluice::graph)
endforeach()
foreach(example giving_back hints histogram layers spilling stuck)
  string(REPLACE _ - name ${example})
  sluice_program(sluice-${name} SOURCES guides/${example}.cpp LIBRARIES sluice::graph)
endforeach()
if(SLUICE_HAS_OPENCL)
  sluice_program(sluice-saxpy-opencl SOURCES kernel/saxpy_opencl.cpp LIBRARIES sluice::opencl)
endif()
sluice_program(sluice-neighbour SOURCES leases/neighbour.cpp LIBRARIES sluice::share)
add_subdirectory(embedding)

# nvcc is called directly, because CMake only knows its C++20 from version 3.25.2.
if(SLUICE_HAS_CUDA AND CUDAToolkit_NVCC_EXECUTABLE AND CUDAToolkit_VERSION_MAJOR GREATER_EQUAL 12)
  set(source "${CMAKE_CURRENT_SOURCE_DIR}/kernel/saxpy.cu")
  add_custom_command(OUTPUT saxpy.o DEPENDS "${source}" DEPFILE saxpy.d COMMAND_EXPAND_LISTS
    COMMAND "${CUDAToolkit_NVCC_EXECUTABLE}" -std=c++20 -ccbin "${CMAKE_CXX_COMPILER}" -Xcompiler -fPIE -MD -MF saxpy.d
            "$<$<BOOL:${SLUICE_WARNINGS_AS_ERRORS}>:-Werror;all-warnings>" -I "${PROJECT_SOURCE_DIR}/include"
            -c "${source}" -o saxpy.o)
  # nvcc refuses a compiler that is newer than itself, so this is only built on request.
  sluice_program(sluice-saxpy SOURCES saxpy.o LIBRARIES sluice::cuda)
  set_target_properties(sluice-saxpy PROPERTIES LINKER_LANGUAGE CXX EXCLUDE_FROM_ALL ON)
endif()
