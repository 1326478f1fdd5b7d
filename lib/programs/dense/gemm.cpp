// The algorithm is in algorithms.cpp, and the use of sluice in solver.cpp.
#include "dense/example.hpp"

int main(int argc, char** argv) {
  using namespace sluice::dense;
  return run_example({"sluice-gemm", "Multiplies matrices that are larger than the device.", gemm}, argc,
                     argv);
}
