/* An NVIDIA driver for CUDA 10.2, as far as the runtime looks before it gives up. */

int cuDriverGetVersion(int* version) { /* NOLINT(readability-identifier-naming): the driver's name. */
  *version = 10020;
  return 0;
}
