/// @file
/// The function wrapper that sluice takes its callbacks in.
#pragma once

#include <array>
#include <cstddef>
#include <functional>
#include <memory>
#include <new>
#include <type_traits>
#include <utility>

#include "sluice/standard.hpp"

namespace sluice {

template <class Signature>
class Callback;

/// Like `std::function`, but move-only, so that it can own a Grant. A function of up to 48 bytes that moves
/// without throwing is stored inline, so that a request allocates nothing.
template <class R, class... Args>
class Callback<R(Args...)> {
 public:
  /// An empty callback. It is not defaulted, because `{}` would then zero the storage.
  Callback() noexcept {}  // NOLINT(modernize-use-equals-default)

  /// Wraps `function`. A null pointer or an empty `std::function` gives an empty callback.
  template <class F, class Stored = std::decay_t<F>>
    requires(!std::is_same_v<Stored, Callback> && std::is_invocable_r_v<R, Stored&, Args...>)
  Callback(F&& function) {
    if constexpr (std::is_pointer_v<std::remove_cvref_t<F>> ||
                  std::is_same_v<Stored, std::function<R(Args...)>>) {
      if (!function) return;
    }
    if constexpr (sizeof(Stored) <= sizeof(Storage) && alignof(Stored) <= alignof(void*) &&
                  std::is_nothrow_move_constructible_v<Stored>) {
      store<Stored>(std::forward<F>(function));
    } else {
      auto boxed = [box = std::make_unique<Stored>(std::forward<F>(function))](Args&&... args) -> R {
        return static_cast<R>(std::invoke(*box, std::forward<Args>(args)...));
      };
      store<decltype(boxed)>(std::move(boxed));
    }
  }

  /// Leaves `other` empty.
  Callback(Callback&& other) noexcept { take(other); }
  /// Leaves `other` empty.
  Callback& operator=(Callback&& other) noexcept {
    if (this != &other) {
      reset();
      take(other);
    }
    return *this;
  }
  ~Callback() { reset(); }

  /// Whether there is a function to call.
  explicit operator bool() const noexcept { return invoke_ != nullptr; }
  /// Calls the function, which must exist.
  R operator()(Args... args) { return invoke_(storage_.data(), std::forward<Args>(args)...); }

  /// Destroys the function.
  void reset() noexcept {
    invoke_ = nullptr;
    if (relocate_) std::exchange(relocate_, nullptr)(storage_.data(), nullptr);
  }

 private:
  using Storage = std::array<std::byte, 48>;

  template <class Stored, class F>
  void store(F&& function) {
    ::new (static_cast<void*>(storage_.data())) Stored(std::forward<F>(function));
    invoke_ = [](void* self, Args&&... args) -> R {
      return static_cast<R>(
          std::invoke(*std::launder(static_cast<Stored*>(self)), std::forward<Args>(args)...));
    };
    if constexpr (!std::is_trivially_copyable_v<Stored>) {
      relocate_ = [](void* from, void* to) noexcept {
        Stored* source = std::launder(static_cast<Stored*>(from));
        if (to) ::new (to) Stored(std::move(*source));
        std::destroy_at(source);
      };
    }
  }

  void take(Callback& other) noexcept {
    invoke_ = std::exchange(other.invoke_, nullptr);
    relocate_ = std::exchange(other.relocate_, nullptr);
    if (relocate_) {
      relocate_(other.storage_.data(), storage_.data());
    } else if (invoke_) {
      copy_bytes(other);
    }
  }

// The bytes past the end of a small function are copied but never read.
#if defined(__GNUC__) && !defined(__clang__)
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#pragma GCC diagnostic ignored "-Wuninitialized"
#endif
  void copy_bytes(const Callback& other) noexcept { storage_ = other.storage_; }
#if defined(__GNUC__) && !defined(__clang__)
#pragma GCC diagnostic pop
#endif

  alignas(void*) Storage storage_;
  R (*invoke_)(void*, Args&&...) = nullptr;
  void (*relocate_)(void* from, void* to) noexcept = nullptr;  // Only destroys when `to` is null.
};

}  // namespace sluice
