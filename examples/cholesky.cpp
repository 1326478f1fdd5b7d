// The algorithm is in dense/algorithms.cpp, and the use of sluice in dense/solver.cpp.
#include "dense/example.hpp"

int main(int argc, char** argv) {
  using namespace sluice::dense;
  return run_example(
      {"sluice-cholesky", "Factors a matrix that is larger than the device.", record_cholesky, 1}, argc,
      argv);
}
