#pragma once

#include <cstddef>
#include <map>
#include <set>
#include <unordered_map>
#include <utility>
#include <vector>

#include "cache/cache.hpp"
#include "place/lines.hpp"

namespace sluice::detail {

// Blocked waiters, put aside so that a change of room does not cost a look at each of them.
//
// Whether grants block a waiter depends on its tenant, on the sizes of its data, and on which of those data
// grants hold. Waiters that agree in all three are a *group*. When the room changes, each group that could
// fit sends its first waiter back into line as a *scout*. The next only follows if that one is no longer
// blocked.
class Siding {
 public:
  Siding(const Cache& cache, Lines& lines) noexcept : cache_(cache), lines_(lines) {}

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
  // A grant now holds the datum, so those that counted on needing room for it are recalled. Returns whether
  // there were any.
  bool recall_users_of(const Datum& datum);

  void append_to(std::vector<Request*>& all);

 private:
  struct Traits {
    auto operator<=>(const Traits&) const = default;

    std::size_t tenant = 0;
    std::size_t own_bytes = 0;  // What it needs at the least.
    std::vector<std::size_t> own_sizes = {};
    std::vector<const Datum*> shared_data = {};
  };
  struct Group {
    Line waiters;
    Request* scout = nullptr;
  };
  using Groups = std::map<Traits, Group>;

  void send_scout(Groups::iterator group);
  void leave_group(Group& group, Request& request);
  void forget(const Request& request);

  const Cache& cache_;
  Lines& lines_;
  Groups groups_;
  std::unordered_map<const Request*, Groups::iterator> group_of_;  // Scouts too.
  std::set<std::pair<const Datum*, Request*>> users_;              // Of the data that are not shared.
};

}  // namespace sluice::detail
