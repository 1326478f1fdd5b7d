#include "dispatch/scope.hpp"

#include <algorithm>
#include <utility>

namespace sluice::detail {

void Scope::visit_later(Addressee& addressee, Lifeline& lifeline) {
  auto& addressees = current->addressees_ ? *current->addressees_ : current->addressees_.emplace(&lifeline);
  if (std::find(addressees.begin(), addressees.end(), &addressee) == addressees.end()) {
    addressees.push_back(&addressee);
  }
}

SLUICE_RARE void Scope::visit_addressees() noexcept {
  while (addressees_ && !addressees_->empty()) {  // A scope that closes inside a visit finishes the list.
    Addressee* addressee = addressees_->front();
    addressees_->erase(addressees_->begin());
    addressee->read_mail();
  }
  addressees_.reset();
}

Scope::Suspension::Suspension(const void* context) noexcept : suspended_(std::exchange(current, nullptr)) {
  if (!suspended_) return;
  const Scope own;
  Job* next = std::exchange(suspended_->first_job_, nullptr);
  suspended_->last_link_ = &suspended_->first_job_;
  while (Job* job = next) {
    next = job->next_;
    (job->context() == context ? current : suspended_)->append(*job);
  }
}

void Scope::run_jobs() noexcept {
  while (Job* job = first_job_) {
    first_job_ = job->next_;
    if (!first_job_) last_link_ = &first_job_;
    running_ = job;
    job->run();
  }
}

}  // namespace sluice::detail
