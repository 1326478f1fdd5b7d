#pragma once

#include "request/request.hpp"
#include "sluice/context.hpp"

namespace sluice::detail {

// The one friend of the public classes.
struct Internals {
  static Datum* datum(const Data& data) noexcept { return data.datum_; }

  // Takes over one user of `datum`.
  static Data handle(Datum& datum) noexcept {
    Data data;
    data.datum_ = &datum;
    return data;
  }

  static const FlowFields& fields(const Flow& flow) noexcept { return flow.fields_; }
  // A flow of sluice's own on a piece, which its family keeps alive.
  static Flow flow_on_piece(Datum& piece, Mode mode) noexcept {
    Flow flow({}, mode);
    flow.fields_.datum = &piece;
    flow.fields_.entry = Entry::piece;
    return flow;
  }

  static Grant grant(Request& request) noexcept {
    Grant grant;
    grant.request_ = &request;
    return grant;
  }
  // Empties the grant without ending it.
  static Request* take_request(Grant& grant) noexcept { return std::exchange(grant.request_, nullptr); }
  static Request& request(const Grant& grant) noexcept { return *grant.request_; }
  static Launch launch(const Grant& grant, Stream stream, std::size_t index,
                       Callback<void()>& next) noexcept {
    return {grant, stream, index, next};
  }

  static Ticket ticket(const Lifetime& context, Place place, const Request& request) noexcept {
    Ticket ticket;
    ticket.context_ = &context;
    ticket.serial_ = request.serial;
    ticket.slot_ = request.slot;
    ticket.place_ = place;
    return ticket;
  }
  static bool issued_by(const Ticket& ticket, const Lifetime& context) noexcept {
    return ticket.context_ == &context;
  }
  static Place place(const Ticket& ticket) noexcept { return ticket.place_; }
  static std::uint32_t slot(const Ticket& ticket) noexcept { return ticket.slot_; }
  static std::uint64_t serial(const Ticket& ticket) noexcept { return ticket.serial_; }
};

}  // namespace sluice::detail
