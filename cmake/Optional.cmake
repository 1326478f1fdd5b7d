# The packages that only programs and tests use. One that is missing leaves out what needs it, with a message.

# sluice_optional(<variable> <found> <package> <what is left out>)
function(sluice_optional variable found package left_out)
  if(found)
    set(${variable} ON PARENT_SCOPE)
  else()
    set(${variable} OFF PARENT_SCOPE)
    message(NOTICE "sluice: ${package} was not found, which leaves out ${left_out}")
  endif()
endfunction()

# sluice_find(<target> <CMake package> <its target> <pkg-config module>), for packages that come in either form.
function(sluice_find target package its_target module)
  if(PKG_CONFIG_FOUND)
    pkg_check_modules(${package}_pc QUIET IMPORTED_TARGET ${module})
  endif()
  if(TARGET PkgConfig::${package}_pc)
    set(its_target PkgConfig::${package}_pc)
  else()
    find_package(${package} QUIET CONFIG)
  endif()
  if(TARGET ${its_target})
    add_library(${target} INTERFACE)
    target_link_libraries(${target} INTERFACE ${its_target})
    set(${package}_FOUND ON PARENT_SCOPE)
  endif()
endfunction()

find_package(PkgConfig QUIET)

find_package(CLI11 2 QUIET CONFIG)
sluice_optional(SLUICE_HAS_CLI11 "${CLI11_FOUND}" CLI11 "every program that takes flags")

sluice_find(sluice-openblas OpenBLAS OpenBLAS::OpenBLAS openblas)
sluice_optional(SLUICE_HAS_OPENBLAS "${OpenBLAS_FOUND}" OpenBLAS "sluice-cholesky, sluice-gemm and sluice-qualify")

if(SLUICE_HAS_OPENCL)
  sluice_find(sluice-clblast CLBlast clblast clblast)
  sluice_optional(SLUICE_HAS_CLBLAST "${CLBlast_FOUND}" CLBlast "GEMM and Cholesky on OpenCL")
  if(CLBlast_FOUND)
    target_compile_definitions(sluice-clblast INTERFACE CL_TARGET_OPENCL_VERSION=300)
  endif()
endif()

sluice_find(sluice-httplib httplib httplib::httplib cpp-httplib)
sluice_optional(SLUICE_HAS_HTTPLIB "${httplib_FOUND}" cpp-httplib sluice-broker)

sluice_find(sluice-toml tomlplusplus tomlplusplus::tomlplusplus "tomlplusplus>=3")
sluice_optional(SLUICE_HAS_TOML "${tomlplusplus_FOUND}" toml++ sluice-broker)

sluice_find(sluice-spdlog spdlog spdlog::spdlog spdlog)
sluice_optional(SLUICE_HAS_SPDLOG "${spdlog_FOUND}" spdlog sluice-broker)

sluice_find(sluice-prometheus prometheus-cpp prometheus-cpp::core prometheus-cpp-core)
sluice_optional(SLUICE_HAS_PROMETHEUS "${prometheus-cpp_FOUND}" prometheus-cpp sluice-broker)

find_program(SLUICE_HELP2MAN help2man)
sluice_optional(SLUICE_HAS_HELP2MAN "${SLUICE_HELP2MAN}" help2man "the man pages")

find_package(benchmark 1.6 QUIET CONFIG)
sluice_optional(SLUICE_HAS_BENCHMARK "${benchmark_FOUND}" "Google Benchmark" sluice-bench)

if(SLUICE_BUILD_TESTS)
  find_package(GTest 1.11 QUIET CONFIG)
  sluice_optional(SLUICE_HAS_GTEST "${GTest_FOUND}" GoogleTest "the test suites")
  find_package(rapidcheck QUIET CONFIG)
  sluice_optional(SLUICE_HAS_RAPIDCHECK "${rapidcheck_FOUND}" RapidCheck "the compiler's tests")
endif()
