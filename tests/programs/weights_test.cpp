// sluice-weights: what it makes of good and damaged files, and what a plan saves.
#include <fmt/format.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <fstream>

#include "support/folder.hpp"
#include "weights/passes.hpp"

namespace sluice::tools {
namespace {

using testing::HasSubstr;

class Weights : public testing::Test {
 protected:
  static std::string file_of(const std::string& header, std::size_t payload_bytes) {
    std::string bytes;
    for (unsigned shift = 0; shift < 64; shift += 8) bytes += static_cast<char>(header.size() >> shift);
    bytes += header;
    for (std::size_t index = 0; index < payload_bytes; ++index) bytes += static_cast<char>(index % 251);
    return bytes;
  }
  static std::string entry(const std::string& name, std::size_t begin, std::size_t end) {
    return fmt::format(R"("{}":{{"dtype":"F16","shape":[{}],"data_offsets":[{},{}]}})", name,
                       (end - begin) / 2, begin, end);
  }

  std::string saved(const std::string& bytes) {
    std::ofstream(path, std::ios::binary) << bytes;
    return path;
  }
  static std::string refusal_of(const std::string& file) {
    try {
      const Safetensors model(file);
    } catch (const Error& error) {
      return error.what();
    }
    return "accepted";
  }

  test::Folder folder;
  const std::string path = folder / "model.safetensors";
};

TEST_F(Weights, APlanLoadsOnlyWhatDoesNotFit) {
  constexpr std::size_t layers = 40;
  constexpr std::size_t layer_bytes = 16 * KiB;
  std::string header = R"({"__metadata__":{"format":"pt"},)" + entry("empty", 0, 0);
  for (std::size_t layer = 0; layer < layers; ++layer) {
    header += "," + entry(fmt::format("layer.{}", layer), layer * layer_bytes, (layer + 1) * layer_bytes);
  }
  const Safetensors model(saved(file_of(header + "}   ", layers * layer_bytes)));
  ASSERT_EQ(model.tensors().size(), layers + 1);
  EXPECT_EQ(model.tensors()[11].name, "layer.10");

  PassSettings settings{.capacity_bytes = 30 * layer_bytes + KiB};
  const LastPass lru = run_passes(model, graph::Policy::lru, settings);
  const LastPass planned = run_passes(model, graph::Policy::hints, settings);
  EXPECT_EQ(lru.loaded_bytes, layers * layer_bytes);
  EXPECT_LE(planned.loaded_bytes, 15 * layer_bytes);
  EXPECT_LT(planned.seconds, 0.7 * lru.seconds);
  settings.backend = Kind::host;
  EXPECT_LT(run_passes(model, graph::Policy::hints, settings).loaded_bytes, lru.loaded_bytes);
}

TEST_F(Weights, ADamagedFileIsRefusedWithTheCause) {
  const std::string good = "{" + entry("a", 0, 8) + "}";
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"", "only 0 bytes"},
      {"version https://git-lfs", "but only 15 follow"},
      {file_of("{\"a\":", 8), "not JSON"},
      {file_of("[1]", 8), "not a JSON object"},
      {file_of("{}", 0), "no weights"},
      {file_of(R"({"a":7})", 8), "'a' needs a dtype"},
      {file_of(R"({"a":{"dtype":"U8","shape":[8],"data_offsets":[0,-8]}})", 8), "'a' needs a dtype"},
      {file_of(R"({"a":{"dtype":"U8","shape":[8],"data_offsets":[8,0]}})", 8), "ends before it begins"},
      {file_of(R"({"a":{"dtype":"F32","shape":[8],"data_offsets":[0,8]}})", 8),
       "takes 32 bytes, but it has 8"},
      {file_of(good, 5), "'a' ends 3 bytes past the end"},
      {file_of(good, 9), "last 1 bytes belong to no tensor"},
      {file_of("{" + entry("a", 0, 8) + "," + entry("b", 4, 8) + "}", 8), "'b' overlaps"},
      {file_of("{" + entry("a", 2, 8) + "}", 8), "'a' follows a gap"}};
  for (const auto& [bytes, cause] : cases) {
    EXPECT_THAT(refusal_of(saved(bytes)), testing::AllOf(HasSubstr(path), HasSubstr(cause)));
  }
  EXPECT_EQ(refusal_of(saved(file_of(good, 8))), "accepted");
  EXPECT_THAT(refusal_of(path + ".missing"), HasSubstr("No such file"));
}

}  // namespace
}  // namespace sluice::tools
