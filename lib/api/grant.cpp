#include "sluice/grant.hpp"

#include <fmt/format.h>

#include <exception>
#include <memory>

#include "request/claiming.hpp"
#include "request/errors.hpp"
#include "request/internals.hpp"
#include "request/venue.hpp"
#include "support/failure.hpp"

namespace sluice {
namespace {

using detail::end_grant;
using detail::Ending;
using detail::Request;

bool is_inert(const Request* request) noexcept { return !request || request->handoff.is_orphaned(); }

// From the address of the flow, or of its piece.
Box box_at(const Request* request, std::size_t flow) noexcept {
  if (is_inert(request)) return {};
  if (const detail::Claim* claim = request->claim_at(flow)) return box_granted(*request, *claim);
  const detail::FlowState* state = request->flow_at(flow);
  if (!state) return {};
  const Pitched layout = state->datum->shape().layout();
  const std::size_t pitch_bytes = request->venue.place().is_host() ? layout.pitch_bytes : layout.row_bytes;
  return {0, layout.row_bytes, layout.rows, pitch_bytes, 1, layout.rows * pitch_bytes};
}

SLUICE_RARE void* address_of_claim(const Request* request, std::size_t flow) noexcept {
  const detail::Claim* claim = is_inert(request) ? nullptr : request->claim_at(flow);
  if (!claim) return nullptr;
  return static_cast<std::byte*>(request->flows[claim->flow].address) + box_at(request, flow).offset_bytes;
}

}  // namespace

void* Grant::address(std::size_t flow) const noexcept {
  const detail::FlowState* state = is_inert(request_) ? nullptr : request_->flow_at(flow);
  return state ? state->address : address_of_claim(request_, flow);
}

void* Grant::workspace_address() const noexcept {
  if (is_inert(request_) || request_->flows.empty()) return nullptr;
  const detail::FlowState& last = request_->flows.back();
  return last.workspace_bytes() > 0 ? last.address : nullptr;
}

std::size_t Grant::pitch_bytes(std::size_t flow) const noexcept { return box_at(request_, flow).pitch_bytes; }

std::size_t Grant::plane_pitch_bytes(std::size_t flow) const noexcept {
  return box_at(request_, flow).plane_pitch_bytes;
}

std::size_t Grant::size_bytes(std::size_t flow) const noexcept {
  if (is_inert(request_)) return 0;
  if (const detail::Claim* claim = request_->claim_at(flow)) return claim->granted_bytes;
  const detail::FlowState* state = request_->flow_at(flow);
  return state ? state->datum->shape().used_bytes() : 0;
}

Status Grant::shrink(std::size_t flow, std::size_t used_bytes) const {
  if (is_inert(request_)) return Error(Code::cancelled, "the grant had already ended");
  const detail::Scope scope;
  return shrink_flow(*request_, flow, used_bytes);
}

void Grant::order(Stream stream) {
  if (is_inert(request_)) return;
  const detail::Driver driver = request_->venue.driver();
  bool& may_have_work = request_->granted.may_have_work;
  if (driver && !may_have_work) may_have_work = !driver.is_capturing(stream);
  if (driver) request_->granted.guests.remember(driver, stream);
  detail::order_stream(*request_, stream);
}

SLUICE_HOT_ENTRY void Grant::release(Stream stream, Done done) {
  end_grant(std::exchange(request_, nullptr), Ending::on_stream, stream, &done);
}

SLUICE_HOT_ENTRY void Grant::release_now(Done done) {
  end_grant(std::exchange(request_, nullptr), Ending::now, {}, &done);
}

void Grant::fail(std::string_view reason, Done done) {
  if (!is_inert(request_)) request_->granted.failure_is_known = true;
  const std::string failure =
      reason.empty() ? "" : detail::text_or_nothing([&] { return fmt::format("failed: {}", reason); });
  end_grant(std::exchange(request_, nullptr), Ending::failed, {}, &done, failure);
}

void Grant::after_release(Callback<void()> next) {
  if (!next) return;
  if (is_inert(request_)) return next();
  // Boxing may throw, so the earlier ones are only taken afterwards.
  auto earlier = std::make_unique<Callback<void()>>();
  Callback<void()>& slot = *earlier;
  Callback<void()> all = [&commons = request_->venue.commons(), earlier = std::move(earlier),
                          next = std::move(next)]() mutable {
    if (*earlier) (*earlier)();
    try {
      next();
    } catch (...) {
      commons.note_unheard(detail::callback_error({}));
    }
  };
  slot = std::exchange(request_->handoff.after_grant, std::move(all));
}

void Grant::drop() noexcept {
  const bool releases = request_->venue.place().is_host() &&
                        std::uncaught_exceptions() <= request_->granted.exceptions_at_grant;
  end_grant(std::exchange(request_, nullptr), releases ? Ending::now : Ending::failed, {}, nullptr,
            "failed: its grant was dropped without being released");
}

Backend* Launch::backend() const noexcept {
  const Request& request = detail::Internals::request(grant_);
  const detail::Driver driver = request.venue.driver();
  return driver ? &driver.backend() : nullptr;
}

}  // namespace sluice
