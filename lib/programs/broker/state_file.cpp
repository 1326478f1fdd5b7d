#include "broker/state_file.hpp"

#include "broker/files.hpp"

namespace sluice::broker {
namespace {

constexpr int state_version = 1;
constexpr std::size_t longest_state_bytes = 16 * MiB;

share::Lease lease_from(Fields fields) {
  share::Lease lease{.id = Fields::required("id", fields.text("id")),
                     .holder = fields.text("holder").value_or(""),
                     .bytes = Fields::required("bytes", fields.size("bytes")),
                     .priority = fields.integer("priority").value_or(0),
                     .exclusive = fields.flag("exclusive"),
                     .used_bytes = fields.size("used_bytes").value_or(0)};
  lease.expires += Fields::required("expires_at", fields.seconds("expires_at", std::chrono::years(200)));
  for (const Json& name : fields.list("displaced")) {
    if (!name.is_string()) Fields::refuse("displaced", "must be a list of names");
    lease.displaced.push_back(name);
  }
  return lease;
}

}  // namespace

Json lease_json(const share::Lease& lease) {
  const auto expiry = std::chrono::ceil<std::chrono::milliseconds>(lease.expires.time_since_epoch());
  return {{"id", lease.id},
          {"holder", lease.holder},
          {"bytes", lease.bytes},
          {"priority", lease.priority},
          {"exclusive", lease.exclusive},
          {"used_bytes", lease.used_bytes},
          {"expires_at", std::chrono::duration<double>(expiry).count()},
          {"displaced", lease.displaced}};
}

share::Records load_records(const std::filesystem::path& path) {
  if (!exists(path)) return {};
  const std::string text = read_file(path, longest_state_bytes);
  try {
    Fields fields = Fields::parse(text);
    if (fields.integer("version") != state_version) {
      Fields::refuse("version", "is not one that this broker knows");
    }
    share::Records records;
    for (const Json& each : fields.list("leases")) records.leases.push_back(lease_from(Fields(each)));
    for (const Json& each : fields.list("debts")) {
      Fields debt(each);
      records.debts.push_back({Fields::required("consumer", debt.text("consumer")),
                               Fields::required("bytes", debt.size("bytes"))});
    }
    return records;
  } catch (const Error& error) {
    throw Error(
        Code::invalid_argument,
        fmt::format(
            "'{}' cannot be understood ({}). It may hold live leases, so it is left as it is; remove it once "
            "they have ended",
            path.string(), error.what()));
  }
}

void save_records(const std::filesystem::path& path, const share::Records& records) {
  Json state = {{"version", state_version}, {"leases", Json::array()}, {"debts", Json::array()}};
  for (const share::Lease& lease : records.leases) state["leases"].push_back(lease_json(lease));
  for (const share::Records::Debt& debt : records.debts) {
    state["debts"].push_back({{"consumer", debt.consumer}, {"bytes", debt.bytes}});
  }
  const std::string text = to_text(state);
  if (text.size() > longest_state_bytes) throw Error(Code::invalid_argument, "there are too many");
  replace_file(path, text);
}

}  // namespace sluice::broker
