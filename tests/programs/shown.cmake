# cmake -DROOT=<folder> -DPROGRAM=<path> -P shown.cmake
# Some guide must show this program's command, and then all that it prints.
execute_process(COMMAND "${PROGRAM}" OUTPUT_VARIABLE printed TIMEOUT 120 COMMAND_ERROR_IS_FATAL ANY)
get_filename_component(name "${PROGRAM}" NAME)
file(GLOB guides "${ROOT}/docs/guides/*.md")
foreach(guide IN LISTS guides)
  file(READ "${guide}" text)
  string(FIND "${text}" "build/bin/${name}\n${printed}```" at)
  if(NOT at EQUAL -1)
    return()
  endif()
endforeach()
message(FATAL_ERROR "no guide shows what ${name} prints:\n${printed}")
