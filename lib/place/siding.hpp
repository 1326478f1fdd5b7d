#pragma once

#include <cstddef>
#include <map>
#include <set>
#include <tuple>
#include <unordered_map>
#include <vector>

#include "cache/cache.hpp"
#include "place/lines.hpp"

namespace sluice::detail {

// Blocked waiters, put aside so that a change of room does not cost a look at each of them.
//
// Whether grants block a waiter depends on its tenant, on which resident data it needs, and on the sizes of
// the others. Waiters that agree in all three are a *group*. When the room changes, each group that could fit
// sends its first waiter back into line as a *scout*. The next only follows if that one is no longer blocked.
class Siding {
 public:
  Siding(const Cache& cache, Lines& lines, Lifeline& lifeline) noexcept
      : cache_(cache), lines_(lines), lifeline_(lifeline) {}

  [[nodiscard]] bool empty() const noexcept { return groups_.empty(); }
  [[nodiscard]] bool is_scout(const Request& in_line) const {
    return !empty() && group_of_.contains(&in_line);
  }

  // Takes a blocked waiter out of its line.
  void put_aside(Request& request);
  void send_scouts();
  // A scout was not blocked, so it stays in its line, and the next one goes.
  void follow(const Request& scout);
  // Makes a request an ordinary waiter in its line, whatever it was.
  void recall(Request& request);
  // The datum is getting a copy, or a hold, which changes the traits of those that need it. These recall
  // them, and return whether there were any.
  bool note_loaded(const Datum& datum) { return recall_users(datum, Change::loading); }
  bool note_held(const Datum& datum) { return recall_users(datum, Change::holding); }

  void append_to(std::pmr::vector<Request*>& all);

 private:
  enum class Change : bool { loading, holding };
  using User = std::tuple<const Datum*, Change, Request*>;

  struct Traits {
    Traits(std::size_t of_tenant, Lifeline& lifeline) noexcept
        : tenant(of_tenant), missing_sizes(&lifeline), resident_data(&lifeline) {}
    auto operator<=>(const Traits&) const = default;

    std::size_t tenant;
    std::size_t least_bytes = 0;  // Of the data that no grant has held.
    std::pmr::vector<std::size_t> missing_sizes;
    std::pmr::vector<const Datum*> resident_data;
  };
  struct Group {
    Line waiters;
    Request* scout = nullptr;
  };
  using Groups = std::pmr::map<Traits, Group>;

  bool recall_users(const Datum& datum, Change change);
  void send_scout(Groups::iterator group);
  void leave_group(Group& group, Request& request);
  void forget(const Request& request);

  const Cache& cache_;
  Lines& lines_;
  Lifeline& lifeline_;
  Groups groups_{&lifeline_};
  std::pmr::unordered_map<const Request*, Groups::iterator> group_of_{&lifeline_};  // Scouts too.
  std::pmr::set<User> users_{&lifeline_};  // Who is to be recalled by which change.
};

}  // namespace sluice::detail
