#pragma once

#include <atomic>
#include <cstddef>

#include "sluice/callback.hpp"
#include "support/lifeline.hpp"
#include "support/paths.hpp"

namespace sluice::detail {

// How long a context's bookkeeping lasts: until the context, its last datum, its last grant and its last
// chore have gone. That is what makes handles safe to keep. Thread-safe.
class Lifetime {
 public:
  class Reference {
   public:
    explicit Reference(Lifetime& lifetime) noexcept : lifetime_(lifetime) { lifetime_.retain(); }
    Reference(const Reference&) = delete;
    Reference& operator=(const Reference&) = delete;
    ~Reference() { lifetime_.release(); }
    Lifetime& operator*() const noexcept { return lifetime_; }

   private:
    Lifetime& lifetime_;
  };

  Lifetime() = default;
  Lifetime(const Lifetime&) = delete;
  Lifetime& operator=(const Lifetime&) = delete;
  virtual ~Lifetime() = default;

  // It starts with one reference, and the last release() deletes it.
  void retain() noexcept { ++references_; }
  void release() noexcept {
    if (--references_ == 0) destroy();
  }

  [[nodiscard]] Lifeline& lifeline() noexcept { return lifeline_; }

  void begin_closing() noexcept { closing_ = true; }
  [[nodiscard]] bool is_closing() const noexcept { return closing_.load(); }

  // Runs `chore` on this thread once it holds no token. Needs an open Scope. The chore must be small enough
  // for a Callback to keep it inline.
  void defer_chore(Callback<void()> chore);

 private:
  SLUICE_RARE void destroy() noexcept { delete this; }

  Lifeline lifeline_;
  std::atomic<bool> closing_ = false;
  std::atomic<std::size_t> references_ = 1;
};

}  // namespace sluice::detail
