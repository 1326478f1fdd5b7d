// What every transition of a datum is made with. Only the files that implement Datum include this.
#pragma once

#include <memory>
#include <utility>

#include "coherence/datum.hpp"

namespace sluice::detail {

// Holds the lock, and spreads the news once it has let go. Most changes leave none, and pay one store.
class Datum::Change {
 public:
  explicit Change(Datum& datum) noexcept : datum_(datum) { datum.lock_.lock(); }
  Change(const Change&) = delete;
  Change& operator=(const Change&) = delete;
  ~Change() {
    datum_.lock_.unlock();
    if (herald_) [[unlikely]] {
      spread();
    }
  }

  News& news() noexcept {
    if (!std::exchange(herald_, &datum_.herald())) std::construct_at(&news_, herald_->lifetime().lifeline());
    return news_;
  }

 private:
  SLUICE_RARE void spread() {
    herald_->spread(datum_, news_);
    std::destroy_at(&news_);
  }

  Datum& datum_;
  Herald* herald_ = nullptr;  // Set with the news, since the datum may not outlast its lock.
  union {
    News news_;
  };
};

inline void Datum::end_writing(const Closing& closing) noexcept {
  if (closing.has_landed && value_.is_in(closing.replica)) closing.replica->landed = true;
  if (closing.wrote_mirror) mirror_.end_write();
}

inline void Datum::wake(Change& change) noexcept {
  if (subscribers_) [[unlikely]] {
    wake_all(change);
  }
}

inline void Datum::tell_watching_host(Change& change) {
  if (lodging_.is_watched) [[unlikely]] {
    tell_host(change);
  }
}

// Does whatever the last transition has made possible.
inline void Datum::tidy(Change& change) {
  if (users_ == 0 || value_.presence_for_newcomer() != Verdict::go || mirror_.is_wanted()) [[unlikely]] {
    tidy_unusual(change);
  }
}

}  // namespace sluice::detail
