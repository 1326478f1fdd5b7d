# cmake -DCOMPILER=<c++> -DINCLUDE=<folder> -P standard.cmake
# Under C++17 the first error from every C++ header says what is wrong, and the C header still compiles.
file(GLOB_RECURSE headers "${INCLUDE}/*.hpp")
list(FILTER headers EXCLUDE REGEX "/cuda.hpp$")  # It needs the toolkit, and includes the others.
foreach(header IN LISTS headers)
  execute_process(COMMAND "${COMPILER}" -std=c++17 -fsyntax-only -Wfatal-errors -I "${INCLUDE}" -include "${header}" -x c++ /dev/null
                  ERROR_VARIABLE said)
  if(NOT said MATCHES "error[^\n]*need C\\+\\+20")
    message(FATAL_ERROR "${header} said: ${said}")
  endif()
endforeach()
execute_process(COMMAND "${COMPILER}" -std=c++17 -fsyntax-only -I "${INCLUDE}" -x c++ "${INCLUDE}/sluice/sluice.h"
                COMMAND_ERROR_IS_FATAL ANY)
