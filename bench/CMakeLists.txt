find_package(CLI11 2 REQUIRED CONFIG)
find_package(nlohmann_json 3 REQUIRED CONFIG)

sluice_part(sluice-tools
  SOURCES common/hardware.cpp common/text.cpp
  LIBRARIES sluice::sluice fmt::fmt CLI11::CLI11 Threads::Threads)
if(SLUICE_HAS_CUDA)
  target_link_libraries(sluice-tools PUBLIC sluice::cuda)
  target_compile_definitions(sluice-tools PUBLIC SLUICE_HAS_CUDA)
endif()

sluice_part(sluice-replay-parts
  SOURCES replay/line_reader.cpp replay/replay.cpp replay/trace.cpp replay/verifier.cpp
  LIBRARIES sluice-tools sluice::graph)
sluice_program(sluice-replay SOURCES replay/main.cpp LIBRARIES sluice-replay-parts nlohmann_json::nlohmann_json)
