#include "sluice/cuda.hpp"

#include "capi/boundary.hpp"

int sluice_cuda_device_count() { return sluice::cuda_device_count(); }

sluice_code sluice_cuda_device(int ordinal, const sluice_backend_options* options, sluice_backend** backend) {
  using namespace sluice;
  return capi::create(
      backend, [&] { return cuda_device(ordinal, capi::backend_options<CudaDeviceOptions>(options)); });
}
