# Builds this checkout: rattler-build build --recipe packaging/conda --channel conda-forge
context:
  version: "0.2.0"

package:
  name: sluice
  version: ${{ version }}

source:
  path: ../..

build:
  skip: not linux
  script:
    - >-
      cmake -S . -B conda-build -G Ninja ${CMAKE_ARGS} -DCMAKE_BUILD_TYPE=Release -DCMAKE_INSTALL_PREFIX="${PREFIX}"
      -DCMAKE_INSTALL_LIBDIR=lib -DBUILD_SHARED_LIBS=ON -DSLUICE_BUILD_TESTS=OFF -DSLUICE_CUDA=OFF -DSLUICE_OPENCL=ON
    - cmake --build conda-build --parallel "${CPU_COUNT}"
    - cmake --install conda-build

requirements:
  build:
    - ${{ compiler('c') }}
    - ${{ compiler('cxx') }}
    - ${{ stdlib('c') }}
    - cmake >=3.22
    - ninja
    - pkg-config
  host:
    - clblast
    - cli11
    - fmt
    - libboost-devel
    - libiconv
    - nlohmann_json
    - ocl-icd
    - openblas
    - opencl-headers
    - tbb-devel
  run:
    - ${{ pin_compatible('clblast') }}
    - libopenblas
    - opencl-headers
  ignore_run_exports:
    from_package:
      - libboost-devel # Only its headers and its CMake files are used.
  run_exports:
    # C++ keeps no layouts between releases.
    - ${{ pin_subpackage('sluice', upper_bound='x.x.x') }}

tests:
  - script:
      - cmake -S examples/quickstart -B quickstart -G Ninja -DCMAKE_PREFIX_PATH="${PREFIX}"
      - cmake --build quickstart
      - quickstart/quickstart | grep 'updated 3 times'
      - quickstart/quickstart-c | grep 'updated 3 times'
      - sluice-replay examples/small.trace --verify
      - sluice-qualify --backend host --small
      - python examples/python/tiled_product.py "${PREFIX}/lib/libsluice.so.0"
    files:
      source:
        - examples/python/
        - examples/quickstart/
        - examples/small.trace
    requirements:
      run:
        - ${{ compiler('c') }}
        - ${{ compiler('cxx') }}
        - cmake
        - ninja
        - numpy

about:
  summary: Keeps data coherent across host and GPU memories, and makes room when a GPU is full
