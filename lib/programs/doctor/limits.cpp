#include "doctor/limits.hpp"

#include "common/text.hpp"

namespace sluice::doctor {

share::Limit parse_limit(const std::string& text, tools::Warnings& warnings) {
  constexpr std::string_view pod = "pod:";
  const std::size_t equals = text.rfind('=');
  share::Limit limit{.is_fallback = equals == std::string::npos};
  if (!limit.is_fallback) {
    const std::string_view whose = tools::trimmed(std::string_view(text).substr(0, equals));
    if (whose.empty() || whose == pod) {
      throw Error(Code::invalid_argument, tools::quote(text) + " needs a container or pod:UID before the =");
    }
    if (whose.starts_with(pod)) {
      limit.per = share::Limit::Per::pod;
      limit.pod = whose.substr(pod.size());
    } else {
      limit.per = share::Limit::Per::container;
      limit.container = whose;
    }
  }

  const std::string_view amount = tools::trimmed(std::string_view(text).substr(equals + 1));
  if (!amount.ends_with('%')) {
    limit.bytes = tools::parse_card_size(amount, warnings);
    return limit;
  }
  const std::optional<double> percent =
      tools::parse_decimal(tools::trimmed(amount.substr(0, amount.size() - 1)));
  if (!percent || *percent > 100) {
    throw Error(Code::invalid_argument, tools::quote(amount) + " is not from 0% to 100%");
  }
  limit.share = *percent / 100;
  return limit;
}

}  // namespace sluice::doctor
