// The checks that sluice-qualify runs on a card, here on every back end.
#include <algorithm>

#include "contract/contract.hpp"
#include "qualify/contract.hpp"

namespace sluice::test {
namespace {

using CheckOnKind = std::tuple<qualify::Check, tools::Kind>;

class Checks : public testing::TestWithParam<CheckOnKind> {};

TEST_P(Checks, Hold) {
  const auto [check, kind] = GetParam();
  if (!is_present(kind)) GTEST_SKIP() << "there is no such device";
  tools::Hardware hardware(kind, {.seed = 1});
  EXPECT_NO_THROW(check.run(hardware));
}

std::string name_of(const testing::TestParamInfo<CheckOnKind>& each) {
  const auto [check, kind] = each.param;
  std::string name = std::string(check.name) + " on " + std::string(to_string(kind));
  std::ranges::replace(name, ' ', '_');
  return name;
}

auto on_every_kind(std::span<const qualify::Check> checks) {
  return testing::Combine(testing::ValuesIn(checks.begin(), checks.end()), testing::ValuesIn(every_kind));
}

INSTANTIATE_TEST_SUITE_P(Backend, Checks, on_every_kind(qualify::backend_checks()), name_of);
INSTANTIATE_TEST_SUITE_P(Context, Checks, on_every_kind(qualify::context_checks()), name_of);

}  // namespace
}  // namespace sluice::test
