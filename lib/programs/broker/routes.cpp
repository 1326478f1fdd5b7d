#include "broker/routes.hpp"

#include <cstdlib>
#include <semaphore>

#include "broker/state_file.hpp"

namespace sluice::broker {
namespace {

using httplib::Request;
using httplib::Response;
using Handled = httplib::Server::HandlerResponse;

// A request that waits keeps its thread, so there are always threads left for the releases that it waits for.
constexpr std::ptrdiff_t most_waiting = 48;
constexpr std::size_t threads = most_waiting + 16;
constexpr std::size_t longest_body_bytes = 8 * KiB;
constexpr std::size_t longest_holder_bytes = 256;

void reply(Response& response, int status, const Json& body) {
  response.status = status;
  response.set_content(to_text(body), "application/json");
}

Json error_json(std::string_view code, const std::string& message) {
  return {{"error", code}, {"message", message}};
}

void reply_with(Response& response, const Error& error) {
  switch (error.code()) {
    case Code::invalid_argument:
      return reply(response, 400, error_json("bad_request", error.what()));
    case Code::unavailable:
      return reply(response, 404, error_json("no_such_lease", error.what()));
    case Code::cancelled:
      return reply(response, 503, error_json("closing", error.what()));
    case Code::device_lost:
      return reply(response, 503, error_json("card_unreadable", error.what()));
    default:
      return reply(response, 500, error_json("failed", error.what()));
  }
}

Json overview_json(const share::Overview& overview) {
  Json json = {{"total_bytes", overview.total_bytes},
               {"free_bytes", overview.free_bytes},
               {"set_aside_bytes", overview.set_aside_bytes},
               {"untracked_bytes", overview.untracked_bytes},
               {"waiting", overview.waiting},
               {"consumers", Json::array()},
               {"leases", Json::array()}};
  for (const share::Belief& each : overview.consumers) {
    json["consumers"].push_back({{"name", each.name},
                                 {"priority", each.priority},
                                 {"exempt", each.exempt},
                                 {"bytes", each.bytes},
                                 {"busy", each.busy},
                                 {"failure", each.failure}});
  }
  for (const share::Lease& lease : overview.leases) json["leases"].push_back(lease_json(lease));
  return json;
}

Json victims_json(const std::vector<share::Victim>& victims) {
  Json all = Json::array();
  for (const share::Victim& each : victims) {
    all.push_back({{"name", each.name},
                   {"promised_bytes", each.promised_bytes},
                   {"seen_bytes", each.seen_bytes},
                   {"failure", each.failure}});
  }
  return all;
}

std::chrono::milliseconds term_of(Fields& fields, const Config& config) {
  return fields.seconds("term_seconds", config.longest_term)
      .value_or(std::min(share::LeaseRequest().term, config.longest_term));
}

share::LeaseRequest request_of(Fields fields, const Config& config) {
  share::LeaseRequest request;
  request.holder = fields.text("holder").value_or("");
  request.bytes = fields.size("bytes").value_or(0);
  request.priority = fields.integer("priority").value_or(0);
  request.exclusive = fields.flag("exclusive");
  request.wait = fields.seconds("wait_seconds", config.longest_wait)
                     .value_or(std::min(request.wait, config.longest_wait));
  request.term = term_of(fields, config);
  fields.refuse_other_keys();
  if (request.holder.size() > longest_holder_bytes) {
    Fields::refuse("holder", fmt::format("is longer than {} bytes", longest_holder_bytes));
  }
  return request;
}

void answer_request(Response& response, const share::LeaseRequest& request, const share::Decision& decision) {
  const Code code = decision.lease.status().code();
  const bool is_short = code == Code::out_of_device_memory || code == Code::too_large;
  Json body = is_short ? error_json("cannot_be_met", decision.lease.status().message())
                       : lease_json(decision.lease.value());
  body["victims"] = victims_json(decision.victims);
  if (is_short) {
    body["needed_bytes"] = request.bytes;
    body.update(overview_json(decision.overview));
  }
  reply(response, is_short ? 503 : 200, body);
}

// Takes the same time wherever they differ.
bool is_same_secret(const std::string& given, const std::string& secret) {
  std::size_t difference = given.size() ^ secret.size();
  for (std::size_t index = 0; index < given.size(); ++index) {
    difference |= static_cast<unsigned char>(given[index] ^ secret[index % secret.size()]);
  }
  return difference == 0;
}

bool names_loopback(std::string host) {
  host = host.starts_with('[') ? host.substr(1, host.find(']') - 1) : host.substr(0, host.find(':'));
  return host.empty() || tools::lower_case(host) == "localhost" || is_loopback(host);
}

// Runs before any body is read. Loopback alone is no guard against a web page in a browser on this machine.
bool refuses(const Request& request, Response& response, const std::string& token) {
  const auto refuse = [&](int status, const char* code, const std::string& message) {
    reply(response, status, error_json(code, message));
    return true;
  };
  if (!token.empty() && !is_same_secret(request.get_header_value("Authorization"), "Bearer " + token)) {
    response.set_header("WWW-Authenticate", "Bearer");
    return refuse(401, "unauthorised", "this broker needs its token, as 'Authorization: Bearer TOKEN'");
  }
  if (token.empty() && (request.has_header("Origin") || !names_loopback(request.get_header_value("Host")))) {
    return refuse(403, "forbidden",
                  "with no token, a request must name a loopback host and not come from a web page");
  }
  if (request.has_header("Transfer-Encoding") || request.has_header("Content-Encoding") ||
      (request.method != "GET" && request.method != "DELETE" && !request.has_header("Content-Length"))) {
    return refuse(411, "bad_request",
                  "a body needs a Content-Length, and no encoding; send {} if there is nothing to say");
  }
  if (std::strtoull(request.get_header_value("Content-Length").c_str(), nullptr, 10) > longest_body_bytes) {
    return refuse(413, "bad_request", fmt::format("the body is longer than {} bytes", longest_body_bytes));
  }
  return false;
}

template <class Handle>
httplib::Server::Handler reporting_errors(const Handle& handle) {
  return [handle](const Request& request, Response& response) {
    try {
      handle(request, response);
    } catch (const Error& error) {
      reply_with(response, error);
    }
  };
}

void set_bounds(httplib::Server& server, const Config& config) {
  server.new_task_queue = [] { return new httplib::ThreadPool(threads); };
  server.set_payload_max_length(longest_body_bytes);
  server.set_read_timeout(std::chrono::seconds(5));
  server.set_write_timeout(std::chrono::seconds(5));
  // A refused request's body is left unread, and must not pass for the next request.
  server.set_keep_alive_max_count(1);
  // The library's default would let a second broker share the port.
  server.set_socket_options([](socket_t socket) {
    const int yes = 1;
    setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes);
  });
  server.set_pre_routing_handler([&config](const Request& request, Response& response) {
    return refuses(request, response, config.token) ? Handled::Handled : Handled::Unhandled;
  });
  server.set_error_handler([](const Request& /*request*/, Response& response) {
    if (!response.body.empty()) return;
    reply(response, response.status,
          response.status == 404 ? error_json("no_such_route",
                                              "the routes are POST /v1/lease, POST /v1/lease/ID/renew, "
                                              "DELETE /v1/lease/ID and GET /v1/status")
                                 : error_json("bad_request", "the request could not be read"));
  });
}

}  // namespace

void serve_leases(httplib::Server& server, share::Arbiter& arbiter, const Config& config) {
  using Seats = std::counting_semaphore<most_waiting>;
  set_bounds(server, config);
  const auto lease = [&arbiter, &config, seats = std::make_shared<Seats>(most_waiting)](
                         const Request& request, Response& response) {
    const share::LeaseRequest wanted = request_of(Fields::parse(request.body), config);
    if (!seats->try_acquire()) {
      return reply(
          response, 429,
          error_json("too_many_requests", fmt::format("{} requests are waiting already", most_waiting)));
    }
    const std::unique_ptr<Seats, void (*)(Seats*)> seat(seats.get(), [](Seats* same) { same->release(); });
    answer_request(response, wanted, arbiter.lease(wanted));
  };
  const auto renew = [&arbiter, &config](const Request& request, Response& response) {
    Fields fields = Fields::parse(request.body.empty() ? "{}" : request.body);
    const std::chrono::milliseconds term = term_of(fields, config);
    const std::optional<std::size_t> used_bytes = fields.size("used_bytes");
    fields.refuse_other_keys();
    reply(response, 200, lease_json(arbiter.renew(request.matches[1], term, used_bytes).value()));
  };
  const auto release = [&arbiter](const Request& request, Response& response) {
    arbiter.release(request.matches[1]).check();
    reply(response, 200, {{"released", request.matches[1].str()}});
  };
  const auto status = [&arbiter](const Request& /*request*/, Response& response) {
    reply(response, 200, overview_json(arbiter.overview().value()));
  };
  server.Post("/v1/lease", reporting_errors(lease));
  server.Post("/v1/lease/([^/]{1,64})/renew", reporting_errors(renew));
  server.Delete("/v1/lease/([^/]{1,64})", reporting_errors(release));
  server.Get("/v1/status", reporting_errors(status));
}

}  // namespace sluice::broker
