# cmake -DSTATUS=<exit status> -DSAYS=<regex> -DINPUT=<file> -P expect.cmake -- <program> <argument>...
# CTest can check a program's output or that it succeeds, but not its output and its exact status.
set(command)
set(after_script FALSE)
math(EXPR last "${CMAKE_ARGC} - 1")
foreach(index RANGE ${last})
  if(after_script)
    list(APPEND command "${CMAKE_ARGV${index}}")
  elseif(CMAKE_ARGV${index} STREQUAL "--")
    set(after_script TRUE)
  endif()
endforeach()

execute_process(COMMAND ${command} INPUT_FILE "${INPUT}" RESULT_VARIABLE status OUTPUT_VARIABLE said ERROR_VARIABLE said)
if(NOT status STREQUAL STATUS OR NOT said MATCHES "${SAYS}")
  message(FATAL_ERROR "wanted status ${STATUS} and /${SAYS}/, but got status ${status} and:\n${said}")
endif()
