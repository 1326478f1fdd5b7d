#include "broker/state_file.hpp"

#include "common/files.hpp"

namespace sluice::broker {
namespace {

using std::chrono::milliseconds;

constexpr int state_version = 1;
constexpr std::size_t longest_state_bytes = 16 * MiB;
constexpr milliseconds farthest = std::chrono::years(200);

// Renewing such a lease gives it the usual term, and never less time than it has now.
milliseconds term_for_lease_with_none(const share::Lease& lease, milliseconds longest_term) {
  const auto time_left = std::chrono::ceil<milliseconds>(lease.expires - std::chrono::system_clock::now());
  return std::min(std::max(time_left, share::LeaseRequest().term), longest_term);
}

share::Lease lease_from(Fields fields, milliseconds longest_term) {
  share::Lease lease{.id = Fields::required("id", fields.text("id")),
                     .holder = fields.text("holder").value_or(""),
                     .bytes = Fields::required("bytes", fields.size("bytes")),
                     .priority = fields.integer("priority").value_or(0),
                     .exclusive = fields.flag("exclusive"),
                     .used_bytes = fields.size("used_bytes").value_or(0),
                     .counts_held = fields.flag("counts_held")};
  lease.expires += Fields::required("expires_at", fields.seconds("expires_at", farthest));
  lease.term =
      fields.seconds("term_seconds", farthest).value_or(term_for_lease_with_none(lease, longest_term));
  for (const Json& name : fields.list("displaced")) {
    if (!name.is_string()) Fields::refuse("displaced", "must be a list of names");
    lease.displaced.push_back(name);
  }
  return lease;
}

}  // namespace

Json lease_json(const share::Lease& lease) {
  return {{"id", lease.id},
          {"holder", lease.holder},
          {"bytes", lease.bytes},
          {"priority", lease.priority},
          {"exclusive", lease.exclusive},
          {"used_bytes", lease.used_bytes},
          {"expires_at", in_seconds(std::chrono::ceil<milliseconds>(lease.expires.time_since_epoch()))},
          {"displaced", lease.displaced},
          {"term_seconds", in_seconds(lease.term)},
          {"counts_held", lease.counts_held}};
}

StateFile::StateFile(std::filesystem::path path, milliseconds longest_term) : path_(std::move(path)) {
  tools::check_replaceable(path_);
  if (!exists(path_)) return;
  const std::string text = tools::read_file(path_, longest_state_bytes);
  try {
    Fields fields = Fields::parse(text);
    if (fields.integer("version") != state_version) {
      Fields::refuse("version", "is not one that this broker knows");
    }
    for (const Json& each : fields.list("leases")) {
      records_.leases.push_back(lease_from(Fields(each), longest_term));
    }
    for (const Json& each : fields.list("debts")) {
      Fields debt(each);
      const std::string consumer = Fields::required("consumer", debt.text("consumer"));
      records_.debts.push_back({consumer, Fields::required("bytes", debt.size("bytes"))});
      notes_[consumer] = debt.list("note");
    }
  } catch (const Error& error) {
    throw Error(
        Code::invalid_argument,
        fmt::format("'{}' cannot be understood ({}). It may hold live leases, so it is left as it is; "
                    "remove it once they have ended",
                    path_.string(), error.what()));
  }
}

share::Records StateFile::records() const {
  const std::lock_guard lock(mutex_);
  return records_;
}

Status StateFile::save(const share::Records& records) {
  const std::lock_guard lock(mutex_);
  if (Status written = write(records); !written) return written;
  records_ = records;
  std::erase_if(notes_, [&](const auto& each) {
    return std::ranges::count(records.debts, each.first, &share::Records::Debt::consumer) == 0;
  });
  return {};
}

Json StateFile::note(const std::string& consumer) const {
  const std::lock_guard lock(mutex_);
  return notes_.contains(consumer) ? notes_.at(consumer) : Json::array();
}

Status StateFile::set_note(const std::string& consumer, Json note) {
  const std::lock_guard lock(mutex_);
  notes_[consumer] = std::move(note);
  return write(records_);
}

Status StateFile::write(const share::Records& records) const try {
  Json state = {{"version", state_version}, {"leases", Json::array()}, {"debts", Json::array()}};
  for (const share::Lease& lease : records.leases) state["leases"].push_back(lease_json(lease));
  for (const share::Records::Debt& debt : records.debts) {
    Json& entry = state["debts"].emplace_back(Json{{"consumer", debt.consumer}, {"bytes", debt.bytes}});
    if (notes_.contains(debt.consumer)) entry["note"] = notes_.at(debt.consumer);
  }
  const std::string text = to_text(state);
  if (text.size() > longest_state_bytes) return Error(Code::invalid_argument, "there are too many");
  tools::replace_file(path_, text);
  return {};
} catch (const Error& error) {
  return error;
}

}  // namespace sluice::broker
