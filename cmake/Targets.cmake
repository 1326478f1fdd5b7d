# The settings that sluice's own targets share. Nothing here is global, so a parent project is left as it was.

function(sluice_configure target)
  target_compile_features(${target} PUBLIC cxx_std_20)
  set_target_properties(${target} PROPERTIES
    C_STANDARD 99
    C_EXTENSIONS OFF
    CXX_EXTENSIONS OFF
    CXX_SCAN_FOR_MODULES OFF
    RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
  target_compile_options(${target} PRIVATE
    -Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wno-sign-conversion
    $<$<BOOL:${SLUICE_WARNINGS_AS_ERRORS}>:-Werror>)
  if(SLUICE_SANITIZE)
    target_compile_options(${target} PRIVATE -fsanitize=${SLUICE_SANITIZE} -fno-sanitize-recover=all)
    target_link_options(${target} PRIVATE -fsanitize=${SLUICE_SANITIZE})
  endif()
endfunction()

# One translation unit reads the heavy headers once, and lets the compiler inline across a task's many small steps
# with no link-time stage. Set CMAKE_UNITY_BUILD=OFF for tools that go file by file.
function(sluice_unity target)
  if(NOT DEFINED CMAKE_UNITY_BUILD)
    set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
  endif()
endfunction()

# sluice_library(<target> <alias> <source>...)
function(sluice_library target alias)
  add_library(${target} ${ARGN})
  add_library(sluice::${alias} ALIAS ${target})
  sluice_configure(${target})
  sluice_unity(${target})
  target_include_directories(${target}
    PUBLIC "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>"
    PRIVATE "${PROJECT_SOURCE_DIR}/lib")
  target_link_libraries(${target} PRIVATE fmt::fmt Threads::Threads)
  set_target_properties(${target} PROPERTIES
    EXPORT_NAME ${alias}
    CXX_VISIBILITY_PRESET hidden
    VISIBILITY_INLINES_HIDDEN ON
    POSITION_INDEPENDENT_CODE ON
    VERSION ${PROJECT_VERSION}
    SOVERSION 0)  # C programs of every release ask for this name.
  if(BUILD_SHARED_LIBS)
    set(exports "${PROJECT_BINARY_DIR}/exports.map")
    configure_file("${PROJECT_SOURCE_DIR}/cmake/exports.map.in" "${exports}" @ONLY)
    target_link_options(${target} PRIVATE "LINKER:--version-script=${exports}")
    set_target_properties(${target} PROPERTIES LINK_DEPENDS "${exports}")
  endif()
endfunction()

# sluice_objects(<target> <source>...): sources of a library that are compiled apart from the rest.
function(sluice_objects target)
  add_library(${target} OBJECT ${ARGN})
  sluice_configure(${target})
  target_include_directories(${target} PRIVATE "${PROJECT_SOURCE_DIR}/include" "${PROJECT_SOURCE_DIR}/lib")
  target_link_libraries(${target} PRIVATE fmt::fmt Boost::headers)
  set_target_properties(${target} PROPERTIES
    CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON POSITION_INDEPENDENT_CODE ON)
endfunction()

# sluice_program(<target> SOURCES <source>... LIBRARIES <library>...)
function(sluice_program target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES")
  add_executable(${target} ${arg_SOURCES})
  sluice_configure(${target})
  target_link_libraries(${target} PRIVATE ${arg_LIBRARIES})
endfunction()

# sluice_part(<target> SOURCES <source>... LIBRARIES <library>...): code that programs and tests share.
function(sluice_part target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES")
  add_library(${target} STATIC ${arg_SOURCES})
  sluice_configure(${target})
  sluice_unity(${target})
  target_include_directories(${target} PUBLIC "${CMAKE_CURRENT_SOURCE_DIR}")
  target_link_libraries(${target} PUBLIC ${arg_LIBRARIES})
endfunction()
