#pragma once

#include <optional>

#include "support/lifeline.hpp"
#include "support/paths.hpp"

namespace sluice::detail {

// Whoever has a token and an inbox.
class Addressee {
 public:
  // Tries for the token, and handles the mail if it gets it.
  virtual void read_mail() = 0;

 protected:
  Addressee() = default;
  ~Addressee() = default;
};

// Work that must run with no token held: a callback, or a call that may block.
class Job {
 public:
  virtual void run() noexcept = 0;
  // Stands for the context that it belongs to.
  [[nodiscard]] virtual const void* context() const noexcept = 0;

 protected:
  Job() = default;
  ~Job() = default;

 private:
  friend class Scope;
  Job* next_ = nullptr;
};

// One thread's stay inside sluice. Every entry point opens one before it takes a token.
//
// Closing a scope visits the addressees that were sent mail, one token at a time. Closing the outermost scope
// then runs the jobs, one after another, which is why callbacks hold no token and never nest.
class Scope {
 public:
  Scope() noexcept : outermost_(current == nullptr) {
    if (outermost_) current = this;
  }
  Scope(const Scope&) = delete;
  Scope& operator=(const Scope&) = delete;
  ~Scope() {
    deliver_mail();
    if (!outermost_) return;
    if (first_job_) run_jobs();
    current = nullptr;
  }

  // A caller that finds one open is a callback.
  static bool is_open() noexcept { return current != nullptr; }

  static void defer(Job& job) noexcept { current->append(job); }
  static void visit_later(Addressee& addressee, Lifeline& lifeline);
  // What closing an inner scope does, for a caller that knows that one is open.
  static void deliver_mail() noexcept {
    if (current->addressees_) current->visit_addressees();
  }
  // Whether this thread is inside `job`.
  static bool is_running(const Job& job) noexcept { return current && current->running_ == &job; }

  // Sets the thread's scope aside, so that a context can be destroyed in another context's callback. The jobs
  // that `context` has waiting there are run at once, since it cannot end before they have.
  class Suspension {
   public:
    explicit Suspension(const void* context) noexcept;
    Suspension(const Suspension&) = delete;
    Suspension& operator=(const Suspension&) = delete;
    ~Suspension() { current = suspended_; }

   private:
    Scope* suspended_;
  };

 private:
  void append(Job& job) noexcept {
    job.next_ = nullptr;
    *last_link_ = &job;
    last_link_ = &job.next_;
  }
  void visit_addressees() noexcept;
  void run_jobs() noexcept;

  // Points into the stack, and only while the thread is inside sluice.
  [[gnu::tls_model("initial-exec")]] static inline thread_local Scope* current = nullptr;

  const bool outermost_;
  const Job* running_ = nullptr;
  Job* first_job_ = nullptr;
  Job** last_link_ = &first_job_;
  std::optional<SmallVector<Addressee*, 4>> addressees_;  // Most scopes send no mail.
};

}  // namespace sluice::detail
