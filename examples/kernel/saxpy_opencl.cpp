// y += a x, with an OpenCL kernel of its own, on vectors that are four times the room on the device.
//   c++ -std=c++20 saxpy_opencl.cpp $(pkg-config --cflags --libs sluice-opencl) -o saxpy
#include <algorithm>
#include <cstdio>
#include <mutex>
#include <sluice/opencl.hpp>
#include <sluice/sluice.hpp>
#include <stdexcept>
#include <string>
#include <vector>

namespace {

constexpr std::size_t tile_size = 1 << 18;
constexpr std::size_t tiles = 32;
constexpr std::size_t tile_bytes = tile_size * sizeof(float);

void check(cl_int result) {
  if (result != CL_SUCCESS) throw std::runtime_error("OpenCL error " + std::to_string(result));
}

cl_kernel build_saxpy(cl_context context) {
  const char* source = R"(
    kernel void saxpy(global const float* x, global float* y) {
      y[get_global_id(0)] += 3 * x[get_global_id(0)];
    })";
  cl_int result = CL_SUCCESS;
  cl_program program = clCreateProgramWithSource(context, 1, &source, nullptr, &result);
  check(result);
  check(clBuildProgram(program, 0, nullptr, nullptr, nullptr, nullptr));
  cl_kernel kernel = clCreateKernel(program, "saxpy", &result);
  clReleaseProgram(program);
  check(result);
  return kernel;
}

}  // namespace

int main() try {
  std::vector<float> x(tiles * tile_size, 1);
  std::vector<float> y(tiles * tile_size, 2);
  std::mutex arguments;

  sluice::Context context;
  const auto device =
      context.add_device(sluice::opencl_device(0), {.capacity_bytes = tiles / 2 * tile_bytes});
  cl_kernel saxpy = build_saxpy(sluice::opencl_context(context.backend(device)));

  const auto body = [saxpy, &arguments](const sluice::Launch& on) {
    const std::lock_guard lock(arguments);
    check(clSetKernelArgSVMPointer(saxpy, 0, on.data(0)));
    check(clSetKernelArgSVMPointer(saxpy, 1, on.data(1)));
    check(clEnqueueNDRangeKernel(sluice::opencl_queue(on), saxpy, 1, nullptr, &tile_size, nullptr, 0, nullptr,
                                 nullptr));
  };
  for (std::size_t tile = 0; tile < tiles; ++tile) {
    const sluice::Data from = context.wrap(&x[tile * tile_size], tile_bytes);
    const sluice::Data to = context.wrap(&y[tile * tile_size], tile_bytes);
    context.submit(device, {read(from), update(to).push_out()}, body);
  }
  context.wait_idle().check();
  clReleaseKernel(saxpy);

  const bool right = std::ranges::all_of(y, [](float value) { return value == 5; });
  std::printf("on %s, the result is %s\n", context.backend(device).info().name.c_str(),
              right ? "right" : "WRONG");
  return right ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
