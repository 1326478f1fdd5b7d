// What sluice changes on a calling thread to reach a card, and how it is put back.
#pragma once

#include <cudaTypedefs.h>

#include <future>
#include <optional>
#include <utility>

#include "support/cuda/calls.hpp"

namespace sluice::detail {

// A function of the driver, which is not linked. Null if the driver lacks it.
template <class Function>
Function driver_function(const char* name, [[maybe_unused]] unsigned since_version) noexcept {
  void* function = nullptr;
#if CUDART_VERSION >= 12050
  handled(cudaGetDriverEntryPointByVersion(name, &function, since_version, cudaEnableDefault));
#else
  handled(cudaGetDriverEntryPoint(name, &function, cudaEnableDefault));
#endif
  return reinterpret_cast<Function>(function);
}

// A card's primary context. Threads are switched to it through the driver, because cudaSetDevice() cannot put
// back "no context", and would make one on card 0 instead.
class Card {
 public:
  // Throws Error. The runtime remembers each thread's last cudaSetDevice(), so another thread makes that
  // call.
  explicit Card(int ordinal) : ordinal_(ordinal) {
    if (!get_current_ || !set_current_) {
      throw Error(Code::unavailable, "the NVIDIA driver does not offer cuCtxGetCurrent and cuCtxSetCurrent");
    }
    std::async(std::launch::async, [this] {
      require(cudaSetDevice(ordinal_), "cudaSetDevice");
#if CUDART_VERSION < 12000
      require(cudaFree(nullptr), "cudaFree");  // These runtimes make the context at its first use.
#endif
      get_current_(&context_);
    }).get();
  }

  [[nodiscard]] int ordinal() const noexcept { return ordinal_; }

  // Makes the card current, and puts the caller's context back.
  class Current {
   public:
    explicit Current(const Card& card) noexcept : card_(card), previous_(card.context_) {
      card.get_current_(&previous_);
      if (previous_ == card.context_) return;
      card.set_current_(card.context_);
      // To the runtime, a thread with no context is on card 0 already.
      if (!previous_ && card.ordinal_ == 0) previous_ = card.context_;
    }
    Current(const Current&) = delete;
    Current& operator=(const Current&) = delete;
    ~Current() {
      if (previous_ != card_.context_) card_.set_current_(previous_);
    }

   private:
    const Card& card_;
    CUcontext previous_;
  };

 private:
  const int ordinal_;
  const PFN_cuCtxGetCurrent_v4000 get_current_ =
      driver_function<PFN_cuCtxGetCurrent_v4000>("cuCtxGetCurrent", 4000);
  const PFN_cuCtxSetCurrent_v4000 set_current_ =
      driver_function<PFN_cuCtxSetCurrent_v4000>("cuCtxSetCurrent", 4000);
  CUcontext context_ = nullptr;
};

// While any thread captures a graph, a query, a wait or an allocation would fail and ruin the capture, unless
// its own thread is in the relaxed mode. The card must be current.
class RelaxedCapture {
 public:
  RelaxedCapture() noexcept { handled(cudaThreadExchangeStreamCaptureMode(&mode_)); }
  RelaxedCapture(const RelaxedCapture&) = delete;
  RelaxedCapture& operator=(const RelaxedCapture&) = delete;
  ~RelaxedCapture() { handled(cudaThreadExchangeStreamCaptureMode(&mode_)); }

 private:
  cudaStreamCaptureMode mode_ = cudaStreamCaptureModeRelaxed;
};

// For a rare call: anything may be called while it lasts.
class OnCard {
 public:
  explicit OnCard(const Card& card) noexcept : current_(card) {}

 private:
  Card::Current current_;
  RelaxedCapture relaxed_;
};

// For frequent calls. A run prepares the thread only when a call needs it, and runs that are nested in it
// share that work.
class CallRun {
 public:
  explicit CallRun(const Card& card) noexcept
      : card_(card),
        outer_(std::exchange(innermost, this)),
        whole_(outer_ && &outer_->card_ == &card ? outer_->whole_ : *this) {}
  CallRun(const CallRun&) = delete;
  CallRun& operator=(const CallRun&) = delete;
  ~CallRun() { innermost = outer_; }

  [[nodiscard]] bool is_nested() const noexcept { return &whole_ != this; }

  void need_card() noexcept {
    if (!whole_.current_) whole_.current_.emplace(card_);
  }
  // Enough for a call that names its own stream or event. The runtime gives a thread with none card 0's.
  void need_any_context() noexcept {
    if (!is_own_thread && card_.ordinal() != 0) need_card();
  }
  void need_queries() noexcept {
    if (is_own_thread) return;
    need_card();
    if (!whole_.relaxed_) whole_.relaxed_.emplace();
  }

  // Prepares a thread of sluice's own once and for all.
  static void adopt_thread(const Card& card) noexcept {
    cudaStreamCaptureMode mode = cudaStreamCaptureModeRelaxed;
    is_own_thread =
        succeeded(cudaSetDevice(card.ordinal())) && succeeded(cudaThreadExchangeStreamCaptureMode(&mode));
  }

  // The caller's code may change the thread, so a run that begins inside it shares nothing.
  class Break {
   public:
    Break() noexcept : run_(std::exchange(innermost, nullptr)) {}
    Break(const Break&) = delete;
    Break& operator=(const Break&) = delete;
    ~Break() { innermost = run_; }

   private:
    CallRun* run_;
  };

 private:
  static inline thread_local CallRun* innermost = nullptr;
  static inline thread_local bool is_own_thread = false;

  const Card& card_;
  CallRun* const outer_;
  CallRun& whole_;
  std::optional<Card::Current> current_;
  std::optional<RelaxedCapture> relaxed_;
};

}  // namespace sluice::detail
