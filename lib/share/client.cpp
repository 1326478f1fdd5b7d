// A client's leases.
#include "sluice/share/client.hpp"

#include <algorithm>
#include <thread>

#include "share/remote.hpp"

namespace sluice::share {
namespace {

using detail::from_seconds;
using detail::in_seconds;
using detail::Json;
using detail::Remote;
using std::chrono::milliseconds;

Lease lease_in(const Json& answer) {
  return {.id = answer.at("id"),
          .holder = answer.at("holder"),
          .bytes = answer.at("bytes"),
          .priority = answer.at("priority"),
          .exclusive = answer.at("exclusive"),
          .used_bytes = answer.at("used_bytes"),
          .expires = std::chrono::system_clock::time_point(from_seconds(answer.at("expires_at"))),
          .displaced = answer.at("displaced"),
          .term = from_seconds(answer.at("term_seconds")),
          .counts_held = answer.at("counts_held")};
}

// An id goes into a request's first line, and must not change its meaning.
std::string route_of(const std::string& id) {
  const auto is_plain = [](unsigned char letter) { return std::isalnum(letter) != 0; };
  if (id.empty() || !std::ranges::all_of(id, is_plain)) {
    throw Error(Code::unavailable, "that is no lease's id");
  }
  return "/v1/lease/" + id;
}

Result<Lease> renew_lease(const Remote& remote, const std::string& id, const Json& changes,
                          const std::stop_token& stop = {}) {
  return remote.attempt(
      [&] { return Result(lease_in(remote.call("POST", route_of(id) + "/renew", changes, {}, stop))); });
}

Status release_lease(const Remote& remote, const std::string& id) {
  return remote.attempt([&] {
    remote.call("DELETE", route_of(id), {});
    return Status();
  });
}

void keep_lease(const Remote& remote, Lease lease, const std::stop_token& stop) {
  constexpr int renewals_in_a_term = 3;
  constexpr milliseconds longest_between_tries{500};
  for (bool is_failing = false;;) {
    const milliseconds pause = std::max(lease.term / renewals_in_a_term, milliseconds(1));
    if (!detail::rest_for(is_failing ? std::min(pause, longest_between_tries) : pause, stop)) break;
    const Result<Lease> renewed = renew_lease(remote, lease.id, Json::object(), stop);
    if (stop.stop_requested()) break;
    if (renewed.status().code() == Code::unavailable) {
      return remote.report({Code::unavailable, "the lease was lost: " + renewed.status().message()});
    }
    if (renewed) {
      lease = renewed.value();
    } else if (!is_failing) {
      remote.report(
          {renewed.status().code(), "the lease could not be renewed: " + renewed.status().message()});
    }
    is_failing = !renewed;
  }
  if (const Status released = release_lease(remote, lease.id);
      !released && released.code() != Code::unavailable) {
    remote.report(
        {released.code(), "the lease could not be released, and will expire: " + released.message()});
  }
}

}  // namespace

Client::Client(const std::string& url, ClientOptions options)
    : remote_(std::make_shared<Remote>(url, std::move(options))) {}

Result<Lease> Client::lease(const LeaseRequest& request) const {
  const milliseconds wait = std::max(request.wait, {});
  const Json body = {{"holder", request.holder},
                     {"bytes", request.bytes},
                     {"priority", request.priority},
                     {"exclusive", request.exclusive},
                     {"counts_held", request.counts_held},
                     {"wait_seconds", in_seconds(wait)},
                     {"term_seconds", in_seconds(request.term)}};
  return remote_->attempt(
      [&] { return Result(lease_in(remote_->call("POST", "/v1/lease", body, wait, request.withdrawal))); });
}

Result<Lease> Client::renew(const std::string& id, std::optional<milliseconds> term,
                            std::optional<std::size_t> used_bytes) const {
  Json changes = Json::object();
  if (term) changes["term_seconds"] = in_seconds(*term);
  if (used_bytes) changes["used_bytes"] = *used_bytes;
  return renew_lease(*remote_, id, changes);
}

Status Client::release(const std::string& id) const { return release_lease(*remote_, id); }

Engagement Client::keep(const Lease& lease) const {
  return std::make_shared<std::jthread>(
      [remote = remote_, lease](const std::stop_token& stop) { keep_lease(*remote, lease, stop); });
}

Result<Engagement> Client::join(Consumer consumer) const {
  return remote_->attempt([&] { return Result(detail::join(remote_, std::move(consumer))); });
}

}  // namespace sluice::share
