// The algorithm is in algorithms.cpp, and the use of sluice in solver.cpp.
#include "dense/example.hpp"

int main(int argc, char** argv) {
  using namespace sluice::dense;
  return run_example({"sluice-cholesky", "Factors a matrix that is larger than the device.", cholesky}, argc,
                     argv);
}
