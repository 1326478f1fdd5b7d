#include "broker/routes.hpp"

#include "broker/answers.hpp"
#include "broker/guard.hpp"
#include "broker/log.hpp"

namespace sluice::broker {
namespace {

using tools::format_card_size;

share::LeaseRequest request_in(Fields& fields, const Config& config) {
  share::LeaseRequest request;
  request.holder = fields.name("holder").value_or("");
  request.bytes = fields.card_size("bytes").value_or(0);
  request.priority = fields.integer("priority").value_or(0);
  request.exclusive = fields.flag("exclusive");
  request.counts_held = fields.flag("counts_held");
  request.wait = fields.seconds("wait_seconds", config.longest_wait)
                     .value_or(std::min(request.wait, config.longest_wait));
  request.term = fields.seconds("term_seconds", config.longest_term)
                     .value_or(std::min(request.term, config.longest_term));
  fields.refuse_other_keys();
  return request;
}

std::string account_of(const share::Decision& decision) {
  if (!decision.lease) return "not granted: " + decision.lease.status().message();
  std::string text = "granted lease " + decision.lease->id;
  if (decision.lease->used_bytes > 0) {
    text += "; it holds " + format_card_size(decision.lease->used_bytes) + " already";
  }
  for (const share::Victim& victim : decision.victims) {
    text += victim.failure.empty() ? fmt::format("; '{}' yielded {}, being idle at a lower priority",
                                                 victim.name, format_card_size(victim.promised_bytes))
                                   : fmt::format("; '{}' would not yield: {}", victim.name, victim.failure);
  }
  return decision.victims.empty() ? text + "; nobody had to yield" : text;
}

Outcome outcome_of(const share::LeaseRequest& request, const share::Decision& decision) {
  if (decision.lease) return Outcome::granted;
  if (request.withdrawal.stop_requested()) return Outcome::withdrawn;
  if (is_short(decision)) return Outcome::refused;
  return decision.lease.status().code() == Code::busy ? Outcome::crowded_out : Outcome::failed;
}

Json release(Service& service, const std::string& id, const std::string& why) {
  service.arbiter().release(id).check();
  service.metrics().count_release();
  log_info(fmt::format("lease {} was released {}", id, why));
  const Status saved = service.arbiter().saved();
  Json body = {{"released", id}, {"saved", saved.ok()}};
  if (!saved) body["warnings"] = {saved.message() + "; that will be tried again"};
  return body;
}

void lease(Service& service, Exchange& exchange) {
  Fields fields = Fields::parse(exchange.request().body);
  share::LeaseRequest request = request_in(fields, *service.config());
  request.withdrawal = exchange.hang_up();
  const std::string who =
      fmt::format("{} at {}", request.holder.empty() ? "an unnamed holder" : "'" + request.holder + "'",
                  exchange.request().peer);
  for (const std::string& warning : fields.warnings()) log_warning(fmt::format("{}: {}", who, warning));

  const auto start = std::chrono::steady_clock::now();
  const share::Decision decision = service.arbiter().lease(request);
  const std::chrono::duration<double> waited = std::chrono::steady_clock::now() - start;
  service.metrics().count(outcome_of(request, decision), waited);
  log_info(fmt::format("{} asked for {}{} at priority {}, and after {:.1f} s was {}", who,
                       format_card_size(request.bytes), request.exclusive ? ", exclusively," : "",
                       request.priority, waited.count(), account_of(decision)));

  const bool was_told = !request.withdrawal.stop_requested() &&
                        exchange.reply(response_to(request, decision, fields.warnings()));
  if (decision.lease && !was_told) release(service, decision.lease->id, "because its client had hung up");
}

Response renew(Service& service, const std::string& id, const std::string& body) {
  Fields fields = Fields::parse(body.empty() ? "{}" : body);
  const auto term = fields.seconds("term_seconds", service.config()->longest_term);
  const std::optional<std::size_t> used_bytes = fields.card_size("used_bytes");
  fields.refuse_other_keys();
  const share::Lease renewed = service.arbiter().renew(id, term, used_bytes).value();
  tools::Warnings warnings = fields.warnings();
  if (used_bytes > renewed.bytes) {
    warnings.push_back(fmt::format("'used_bytes' is {}, and only the lease's {} of that count",
                                   format_card_size(*used_bytes), format_card_size(renewed.bytes)));
  }
  Json answer = lease_json(renewed);
  if (!warnings.empty()) answer["warnings"] = warnings;
  return json_response(200, answer);
}

// It needs no token, so it gives no names or paths.
Response health(Service& service) {
  if (!service.can_read_card()) {
    return error_response(503, "card_unreadable", "the card's memory cannot be read");
  }
  if (!service.arbiter().saved()) {
    return error_response(503, "state_unsaved", "the state file cannot be written");
  }
  return json_response(200, {{"status", "ok"}});
}

// The one step of `path` that lies between `before` and `after`, if it has that shape.
std::optional<std::string> id_in(std::string_view path, std::string_view before,
                                 std::string_view after = "") {
  if (path.size() <= before.size() + after.size() || !path.starts_with(before) || !path.ends_with(after)) {
    return std::nullopt;
  }
  const std::string id(path.substr(before.size(), path.size() - before.size() - after.size()));
  return id.find('/') == std::string::npos ? std::optional(id) : std::nullopt;
}

// The routes that answer at once.
Response answer(Service& service, const Request& request) {
  const std::string& path = request.path;
  if (request.method == "GET" || request.method == "HEAD") {
    if (path == "/v1/status") return json_response(200, overview_json(service.arbiter().overview().value()));
    if (path == "/healthz") return health(service);
    if (path == "/metrics") {
      return {200, service.metrics().text(service.arbiter().overview(), service.arbiter().saved().ok()),
              "text/plain; version=0.0.4; charset=utf-8"};
    }
  }
  if (const auto id = id_in(path, "/v1/lease/"); id && request.method == "DELETE") {
    return json_response(200, release(service, *id, "by " + request.peer));
  }
  if (const auto id = id_in(path, "/v1/lease/", "/renew"); id && request.method == "POST") {
    return renew(service, *id, request.body);
  }
  if (const auto id = id_in(path, "/v1/order/"); id && request.method == "POST") {
    const bool is_awaited = service.members().take_answer(*id, Fields::parse(request.body).all());
    return is_awaited ? json_response(200, Json::object())
                      : error_response(404, "no_such_order", "nobody waits for that answer any more");
  }
  return error_response(
      404, "no_such_route",
      "the routes are POST /v1/lease, POST /v1/lease/ID/renew, DELETE /v1/lease/ID, GET /v1/status, "
      "POST /v1/consumer, POST /v1/order/ID, GET /metrics and GET /healthz");
}

}  // namespace

void route(Service& service, Exchange& exchange) noexcept try {
  const Request& request = exchange.request();
  if (const std::optional<Response> refusal = refusal_of(request, service.config()->token)) {
    exchange.reply(*refusal);
  } else if (request.method == "POST" && request.path == "/v1/lease") {
    lease(service, exchange);
  } else if (request.method == "POST" && request.path == "/v1/consumer") {
    service.members().serve(exchange, Fields::parse(request.body));
  } else {
    exchange.reply(answer(service, request));
  }
} catch (const Error& error) {
  exchange.reply(response_to(error));
} catch (const std::exception& error) {
  exchange.reply(error_response(500, "failed", error.what()));
}

}  // namespace sluice::broker
