#include "broker/members.hpp"

#include <condition_variable>
#include <random>

#include "broker/consumers.hpp"
#include "broker/log.hpp"

namespace sluice::broker {

// The orders of one consumer that has joined, on their way out and waiting for their answers.
class Member {
 public:
  // Throws Error if it fails, or does not answer.
  Fields order(const char* action, std::size_t bytes, const Patience& patience) {
    // An answer to the broker's last life must not pass for one to this.
    std::random_device random;
    const std::string id = fmt::format("{:08x}{:08x}", random(), random());
    std::unique_lock lock(mutex_);
    unsent_ += to_text({{"id", id},
                        {"do", action},
                        {"bytes", bytes_json(bytes)},
                        {"patience_seconds", in_seconds(patience.left())}});
    const std::optional<Json>& awaited = answers_[id];
    changed_.notify_all();
    changed_.wait_until(lock, patience.stop, patience.deadline, [&] { return awaited || has_gone_; });
    const std::optional<Json> answer = answers_.extract(id).mapped();
    if (!answer && has_gone_) throw Error(Code::unavailable, "it has left");
    if (!answer) throw patience.given_up("it");

    Fields fields(*answer);
    const std::optional<std::string> error = fields.text("error");
    if (!error) return fields;
    throw Error(error == to_string(Code::timed_out) ? Code::timed_out : Code::task_failed,
                fields.text("message").value_or(*error));
  }

  bool take_answer(const std::string& id, const Json& answer) {
    const std::lock_guard lock(mutex_);
    if (!answers_.contains(id)) return false;
    answers_[id] = answer;
    changed_.notify_all();
    return true;
  }

  // Waits for some. Empty once it has gone.
  std::string next_orders(const std::stop_token& hang_up) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, hang_up, [&] { return !unsent_.empty() || has_gone_; });
    return has_gone_ || hang_up.stop_requested() ? "" : std::exchange(unsent_, {});
  }

  void end() {
    const std::lock_guard lock(mutex_);
    has_gone_ = true;
    changed_.notify_all();
  }

 private:
  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::string unsent_;
  std::map<std::string, std::optional<Json>> answers_;
  bool has_gone_ = false;
};

namespace {

share::Consumer consumer_for(const std::shared_ptr<Member>& member, Fields description) {
  share::Consumer consumer{.name = Fields::required("name", description.name("name")),
                           .priority = description.integer("priority").value_or(0),
                           .exempt = description.flag("exempt"),
                           .loads_before_answering = description.flag("loads_before_answering")};
  consumer.probe = [member](auto patience) {
    Fields answer = member->order("probe", SIZE_MAX, {patience});
    return holding_in(answer);
  };
  consumer.let_go = [member](std::size_t bytes, auto patience) {
    member->order("let_go", bytes, {patience});
    return Status();
  };
  if (description.flag("restore")) set_restore(consumer, std::bind_front(&Member::order, member, "restore"));
  description.refuse_other_keys();
  return consumer;
}

}  // namespace

Members::Members(share::Arbiter& arbiter, std::vector<share::Consumer> filed)
    : arbiter_(arbiter), filed_(std::move(filed)) {}

void Members::set_filed(std::vector<share::Consumer> filed) {
  const std::lock_guard lock(mutex_);
  for (const share::Consumer& consumer : filed) {
    if (joined_.contains(consumer.name)) {
      throw Error(Code::conflict, tools::quote(consumer.name) + " is the name of a consumer that has joined");
    }
  }
  tell_arbiter(filed);
  filed_ = std::move(filed);
}

void Members::serve(Exchange& exchange, Fields description) {
  const auto member = std::make_shared<Member>();
  const share::Consumer consumer = consumer_for(member, std::move(description));
  add({member, consumer});
  log_info(fmt::format("'{}' joined from {} as a consumer at priority {}", consumer.name,
                       exchange.request().peer, consumer.priority));
  for (bool is_there = exchange.begin_stream(); is_there;) {
    const std::string orders = member->next_orders(exchange.hang_up());
    is_there = !orders.empty() && exchange.send(orders);
  }
  member->end();
  remove(consumer.name);
  log_info(fmt::format("'{}' is no longer a consumer", consumer.name));
}

void Members::add(const Joined& joined) {
  constexpr std::size_t most_joined = 64;
  const std::string& name = joined.consumer.name;
  const std::lock_guard lock(mutex_);
  if (closed_) throw Error(Code::cancelled, "the broker is closing");
  if (name.empty()) Fields::refuse("name", "is empty");
  if (joined_.contains(name) || std::ranges::count(filed_, name, &share::Consumer::name) > 0) {
    throw Error(Code::conflict, "there is a consumer called " + tools::quote(name) + " already");
  }
  if (joined_.size() >= most_joined) {
    throw Error(Code::busy, fmt::format("{} consumers have joined already", most_joined));
  }
  joined_[name] = joined;
  tell_arbiter(filed_);
}

void Members::remove(const std::string& name) {
  const std::lock_guard lock(mutex_);
  joined_.erase(name);
  tell_arbiter(filed_);
}

void Members::tell_arbiter(std::vector<share::Consumer> all) const {
  for (const auto& [name, joined] : joined_) all.push_back(joined.consumer);
  arbiter_.set_consumers(std::move(all));
}

bool Members::take_answer(const std::string& order, const Json& answer) {
  const std::lock_guard lock(mutex_);
  return std::ranges::any_of(
      joined_, [&](const auto& each) { return each.second.member->take_answer(order, answer); });
}

void Members::close() {
  const std::lock_guard lock(mutex_);
  closed_ = true;
  for (const auto& [name, joined] : joined_) joined.member->end();
}

}  // namespace sluice::broker
