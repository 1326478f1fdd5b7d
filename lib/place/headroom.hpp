// Keeps the link busy when the best victims are not ready.
//
// The copy with the farthest next use is usually one that was just used, so it is still running, or dirty.
// Waiting for it puts a kernel, a download and an upload in a row. So while the link is about to run dry, a
// task *settles for* the best victims that are idle. While the link has work it waits for the best, which
// costs no time. On a loop, that streams evenly spaced data in place of one long run.
//
// After each eviction the next idle victims are *condemned*, and cleaned: their next use becomes `never`, so
// that the choice stands although farther copies come to rest meanwhile. One that is used again is pardoned.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "place/fetcher.hpp"
#include "place/lookahead.hpp"
#include "place/write_back.hpp"

namespace sluice::detail {

class Headroom {
 public:
  Headroom(const Ground& ground, const Lookahead& lookahead, const Fetcher& fetcher,
           WriteBack& write_back) noexcept
      : ground_(ground), lookahead_(lookahead), fetcher_(fetcher), write_back_(write_back) {}

  // Set if the request should settle for idle victims, to how far off they must at least be.
  [[nodiscard]] std::optional<std::uint64_t> settles_beyond(const Request& request) const noexcept;
  // Cleans the victims of its reservation.
  void clear_windows(const Request& request, bool waits_for_running_work);

  void note_evicting(const Request& request) noexcept { is_planned_ = request.is_planned; }
  void clear_ahead();

 private:
  [[nodiscard]] std::uint64_t past_queued_work() const noexcept;
  void condemn(Copy& copy);

  const Ground ground_;
  const Lookahead& lookahead_;
  const Fetcher& fetcher_;
  WriteBack& write_back_;
  bool is_planned_ = false;  // The last request that evicted.
};

}  // namespace sluice::detail
