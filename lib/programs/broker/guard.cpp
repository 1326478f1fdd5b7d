#include "broker/guard.hpp"

#include "broker/config.hpp"

namespace sluice::broker {
namespace {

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

}  // namespace

// Loopback alone is no guard against a web page in a browser on this machine.
std::optional<Response> refusal_of(const Request& request, const std::string& token) {
  const bool needs_token = !token.empty() && request.path != "/healthz";
  if (needs_token && !is_same_secret(request.header("authorization").value_or(""), "Bearer " + token)) {
    return error_response(401, "unauthorised",
                          "this broker needs its token, as 'Authorization: Bearer TOKEN'");
  }
  if (token.empty() && (request.header("origin") || !names_loopback(request.header("host").value_or("")))) {
    return error_response(403, "forbidden",
                          "with no token, a request must name a loopback host and not come from a web page");
  }
  if (request.header("content-encoding")) {
    return error_response(411, "bad_request", "a body must have no Content-Encoding");
  }
  return std::nullopt;
}

}  // namespace sluice::broker
