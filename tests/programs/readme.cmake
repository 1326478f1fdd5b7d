# The README's program is examples/hello.cpp, which is compiled and run.
file(READ "${ROOT}/README.md" readme)
file(READ "${ROOT}/examples/hello.cpp" program)
string(FIND "${readme}" "```cpp\n${program}```" at)
if(at EQUAL -1)
  message(FATAL_ERROR "the program in README.md differs from examples/hello.cpp")
endif()
