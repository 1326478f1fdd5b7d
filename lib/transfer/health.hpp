#pragma once

#include <string>

#include "dispatch/agenda.hpp"
#include "sluice/error.hpp"
#include "support/failure.hpp"
#include "support/paths.hpp"

namespace sluice::detail {

// Whether a device has been lost, which is for good.
class Health {
 public:
  Health(const std::string& device_name, Agenda& agenda) noexcept
      : device_name_(device_name), agenda_(agenda) {}

  [[nodiscard]] bool is_lost() const noexcept { return !status_.ok(); }
  [[nodiscard]] const Status& status() const noexcept { return status_; }

  SLUICE_RARE void note_loss(const Error& cause) {
    if (is_lost()) return;
    status_ = failure(Code::device_lost,
                      [&] { return Error(Code::device_lost, device_name_ + " was lost: " + cause.what()); });
    agenda_.note(Agenda::Item::device_lost);
  }
  void note_if_lost(const Status& outcome) {
    if (outcome.code() == Code::device_lost) note_loss(outcome.error());
  }

 private:
  const std::string& device_name_;
  Agenda& agenda_;
  Status status_;
};

}  // namespace sluice::detail
