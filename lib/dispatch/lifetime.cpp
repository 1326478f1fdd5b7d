#include "dispatch/lifetime.hpp"

#include <memory>
#include <utility>

#include "dispatch/scope.hpp"

namespace sluice::detail {
namespace {

class Chore final : public Job {
 public:
  Chore(Lifetime& lifetime, Callback<void()> work) noexcept : lifetime_(lifetime), work_(std::move(work)) {}

  void run() noexcept override {
    const std::unique_ptr<Chore> self(this);
    const Scope scope;
    work_();
  }
  [[nodiscard]] const void* context() const noexcept override { return &*lifetime_; }

 private:
  Lifetime::Reference lifetime_;
  Callback<void()> work_;
};

}  // namespace

SLUICE_RARE void Lifetime::defer_chore(Callback<void()> chore) {
  Scope::defer(*new Chore(*this, std::move(chore)));
}

}  // namespace sluice::detail
