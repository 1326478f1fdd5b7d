#include "common/quantities.hpp"

#include "support/rig.hpp"

namespace sluice::test {
namespace {

TEST(Quantities, ALoneLetterIsBinaryAndFractionsRoundUp) {
  const std::vector<std::pair<std::string, std::size_t>> cases = {{"4096", 4096},
                                                                  {"8G", 8 * GiB},
                                                                  {"8g", 8 * GiB},
                                                                  {"500M", 500 * MiB},
                                                                  {"2 Gi", 2 * GiB},
                                                                  {" 1 k\n", KiB},
                                                                  {".5T", GiB << 9U},
                                                                  {"0.3KiB", 308},
                                                                  {"1.5 B", 2},
                                                                  {"8\u00A0GiB", 8 * GiB},
                                                                  {"12 bytes", 12},
                                                                  {"0", 0},
                                                                  {"1024TiB", GiB << 20U},
                                                                  {"10.7 GiB", 11'489'037'517}};
  for (const auto& [text, bytes] : cases) {
    tools::Warnings warnings;
    EXPECT_EQ(tools::parse_size(text, warnings), bytes) << text;
    EXPECT_THAT(warnings, IsEmpty()) << text;
  }
}

TEST(Quantities, ADecimalSizeIsExactAndIsGivenInMebibytes) {
  tools::Warnings warnings;
  EXPECT_EQ(tools::parse_size("8 GB", warnings), 8'000'000'000);
  EXPECT_EQ(tools::parse_size("1.1kb", warnings), 1100);
  EXPECT_THAT(warnings, ElementsAre("'8 GB' is decimal, which is 7629.4 MiB", HasSubstr("1100 bytes")));
}

TEST(Quantities, OnlyASmallBareNumberIsDoubtfulForACard) {
  tools::Warnings warnings;
  for (const char* text : {"11000 B", "4K", "0", "11534336000"}) tools::parse_card_size(text, warnings);
  EXPECT_THAT(warnings, IsEmpty());
  EXPECT_EQ(tools::parse_card_size("11000", warnings), 11000);
  EXPECT_THAT(warnings, ElementsAre(HasSubstr("11000 MiB was probably meant")));
}

TEST(Quantities, ASizeWithTwoReadingsOrNoneIsRefused) {
  tools::Warnings warnings;
  for (const char* text : {"", "G", "-1G", "1,024", "10,7 GiB", "11.000", "4.000 B", "10.7", "1.2.3M",
                           "8 G B", "1e9", "1025T"}) {
    EXPECT_THAT(thrown_by([&] { tools::parse_size(text, warnings); }).message(),
                HasSubstr(std::string("'") + text + "'"));
  }
}

TEST(Quantities, DurationsHaveUnitsOrAreSeconds) {
  const std::vector<std::pair<std::string, long>> cases = {
      {"30s", 30'000}, {"5m", 300'000},        {"1H", 3'600'000},  {"1h 30min", 5'400'000},
      {"250ms", 250},  {"1.1", 1100},          {"1e3", 1'000'000}, {"0", 0},
      {"1e-9", 1},     {"2 days", 172'800'000}};
  for (const auto& [text, milliseconds] : cases) {
    EXPECT_EQ(tools::parse_duration(text).count(), milliseconds) << text;
  }
  for (const char* text : {"", "s", "-1", "-5m", "5x", "1h30", "1,5s", "inf", "1e30"}) {
    EXPECT_EQ(thrown_by([&] { tools::parse_duration(text); }).code(), Code::invalid_argument) << text;
  }
}

}  // namespace
}  // namespace sluice::test
