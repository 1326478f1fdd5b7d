#pragma once

#include <map>
#include <mutex>

#include "broker/exchange.hpp"
#include "broker/fields.hpp"
#include "sluice/share/arbiter.hpp"

namespace sluice::broker {

class Member;

// An arbiter's consumers: those of the file, and those that have joined over HTTP. Thread-safe.
class Members {
 public:
  // `filed` are those that the arbiter has now.
  Members(share::Arbiter& arbiter, std::vector<share::Consumer> filed);

  // These throw Error, with Code::conflict for a name that is taken, and then change nothing.
  void set_filed(std::vector<share::Consumer> filed);
  // Sends the consumer that `description` describes its orders, until it hangs up or close() is called.
  void serve(Exchange& exchange, Fields description);

  // Returns false if nobody waits for that order any more.
  bool take_answer(const std::string& order, const Json& answer);
  void close();

 private:
  struct Joined {
    std::shared_ptr<Member> member;
    share::Consumer consumer;
  };

  void add(const Joined& joined);
  void remove(const std::string& name);
  void tell_arbiter(std::vector<share::Consumer> all) const;

  share::Arbiter& arbiter_;
  std::mutex mutex_;  // Guards what follows.
  std::vector<share::Consumer> filed_;
  std::map<std::string, Joined> joined_;
  bool closed_ = false;
};

}  // namespace sluice::broker
