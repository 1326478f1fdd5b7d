// y += a x, with a kernel of its own, on vectors that are four times the room on the card.
//   nvcc -std=c++20 -cudart shared saxpy.cu $(pkg-config --cflags --libs sluice-cuda) -o saxpy
#include <algorithm>
#include <cstdio>
#include <sluice/cuda.hpp>
#include <sluice/sluice.hpp>
#include <vector>

constexpr unsigned tile_size = 1 << 20;
constexpr unsigned tiles = 32;
constexpr std::size_t tile_bytes = tile_size * sizeof(float);

__global__ void saxpy(float a, const float* x, float* y) {
  const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  y[i] += a * x[i];
}

int main() try {
  std::vector<float> x(tiles * tile_size, 1);
  std::vector<float> y(tiles * tile_size, 2);

  sluice::Context context;
  const auto card = context.add_device(sluice::cuda_device(0), {.capacity_bytes = tiles / 2 * tile_bytes});
  context.pin(x.data(), tiles * tile_bytes).check();
  context.pin(y.data(), tiles * tile_bytes).check();

  for (unsigned tile = 0; tile < tiles; ++tile) {
    const sluice::Data from = context.wrap(&x[tile * tile_size], tile_bytes);
    const sluice::Data to = context.wrap(&y[tile * tile_size], tile_bytes);
    context.submit(card, {read(from), update(to).push_out()}, [](const sluice::Launch& on) {
      saxpy<<<tile_size / 256, 256, 0, sluice::cuda_stream(on)>>>(3, on.data<float>(0), on.data<float>(1));
      const cudaError_t error = cudaGetLastError();
      if (error != cudaSuccess) throw std::runtime_error(cudaGetErrorString(error));
    });
  }
  context.wait_idle().check();

  const bool right = std::ranges::all_of(y, [](float value) { return value == 5; });
  std::printf("the result is %s\n", right ? "right" : "WRONG");
  return right ? 0 : 1;
} catch (const sluice::Error& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
