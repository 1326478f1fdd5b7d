# Builds this checkout: vcpkg install sluice --overlay-ports=packaging/vcpkg --no-binarycaching
get_filename_component(SOURCE_PATH "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)

vcpkg_check_features(OUT_FEATURE_OPTIONS FEATURE_OPTIONS FEATURES cuda SLUICE_CUDA opencl SLUICE_OPENCL)
if("cuda" IN_LIST FEATURES)
  list(APPEND FEATURE_OPTIONS "-DPKG_CONFIG_EXECUTABLE=${CURRENT_HOST_INSTALLED_DIR}/tools/pkgconf/pkgconf")
endif()

vcpkg_cmake_configure(SOURCE_PATH "${SOURCE_PATH}"
  OPTIONS ${FEATURE_OPTIONS} -DSLUICE_BUILD_PROGRAMS=OFF -DSLUICE_BUILD_TESTS=OFF)
vcpkg_cmake_install()
vcpkg_cmake_config_fixup(CONFIG_PATH lib/cmake/sluice)
vcpkg_fixup_pkgconfig()
file(REMOVE_RECURSE "${CURRENT_PACKAGES_DIR}/debug/include" "${CURRENT_PACKAGES_DIR}/debug/share")

set(VCPKG_POLICY_SKIP_COPYRIGHT_CHECK enabled)  # sluice has no licence yet.
