#include "dispatch/lifetime.hpp"

#include <memory_resource>
#include <utility>

#include "dispatch/scope.hpp"

namespace sluice::detail {
namespace {

class Chore final : public Job {
 public:
  Chore(Lifetime& lifetime, Callback<void()> work) noexcept : lifetime_(lifetime), work_(std::move(work)) {}

  void run() noexcept override {
    const Lifetime::Reference lifetime(*lifetime_);  // Its own memory is the context's.
    {
      const Scope scope;
      work_();
    }
    std::pmr::polymorphic_allocator<>(&(*lifetime).lifeline()).delete_object(this);
  }
  [[nodiscard]] const void* context() const noexcept override { return &*lifetime_; }

 private:
  Lifetime::Reference lifetime_;
  Callback<void()> work_;
};

}  // namespace

SLUICE_RARE void Lifetime::defer_chore(Callback<void()> chore) {
  Scope::defer(*std::pmr::polymorphic_allocator<>(&lifeline_).new_object<Chore>(*this, std::move(chore)));
}

}  // namespace sluice::detail
