// ollama as a consumer. It does not say whether a model is in use, but it only unloads one once its requests
// have ended, so no work is lost by asking.
#include <map>
#include <mutex>

#include "broker/consumers.hpp"
#include "broker/fields.hpp"

namespace sluice::broker {
namespace {

class Ollama {
 public:
  explicit Ollama(Url server) : server_(std::move(server)) {
    while (server_.path.ends_with('/')) server_.path.pop_back();
  }

  // Each use of a model moves its expiry, which is the only sign of one.
  share::Holding probe(std::chrono::milliseconds patience) {
    share::Holding holding;
    const Models models = list(Clock::now() + patience);
    const std::lock_guard lock(mutex_);
    for (const auto& [name, model] : models) {
      holding.bytes += std::min(model.bytes, SIZE_MAX - holding.bytes);
      if (!last_seen_.contains(name) || last_seen_[name].expiry != model.expiry) last_used_ = Clock::now();
    }
    last_seen_ = models;
    holding.idle_for = std::chrono::duration_cast<std::chrono::milliseconds>(Clock::now() - last_used_);
    return holding;
  }

  void unload(std::chrono::milliseconds patience) {
    const Clock::time_point deadline = Clock::now() + patience;
    const Models models = list(deadline);
    if (const std::lock_guard lock(mutex_); !models.empty()) {
      unloaded_.clear();  // Room is only kept for one set of models.
      for (const auto& [name, model] : models) unloaded_.insert(name);
    }
    for (const auto& [name, model] : models) generate({{"model", name}, {"keep_alive", 0}}, deadline);
  }

  // A request with no prompt loads a model.
  void reload(std::chrono::milliseconds patience) {
    const Clock::time_point deadline = Clock::now() + patience;
    for (std::unique_lock lock(mutex_); !unloaded_.empty();) {
      const std::string name = *unloaded_.begin();
      lock.unlock();
      generate({{"model", name}}, deadline);
      lock.lock();
      unloaded_.erase(name);
    }
  }

 private:
  using Clock = std::chrono::steady_clock;
  struct Model {
    std::size_t bytes = 0;
    std::string expiry;
  };
  using Models = std::map<std::string, Model>;

  Answer ask(const char* route, const std::optional<std::string>& body, Clock::time_point deadline) const {
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now());
    return call({server_.origin, server_.path + route}, body, std::max(left, std::chrono::milliseconds(1)));
  }

  // One that is wholly in host memory is none of the broker's business.
  Models list(Clock::time_point deadline) const {
    const Answer answer = ask("/api/ps", std::nullopt, deadline);
    answer.check();
    Models models;
    for (const Json& each : Fields::parse(answer.text).list("models")) {
      Fields fields(each);
      const Model model{fields.size("size_vram").value_or(0), fields.text("expires_at").value_or("")};
      if (model.bytes > 0) models[Fields::required("name", fields.text("name"))] = model;
    }
    return models;
  }

  // A model that has been deleted since is neither to be unloaded nor to be loaded.
  void generate(const Json& body, Clock::time_point deadline) const {
    constexpr int not_found = 404;
    const Answer answer = ask("/api/generate", to_text(body), deadline);
    if (answer.status != not_found) answer.check();
  }

  Url server_;
  std::mutex mutex_;  // Guards what follows.
  Models last_seen_;
  Clock::time_point last_used_ = Clock::now();
  std::set<std::string> unloaded_;
};

}  // namespace

share::Consumer ollama_consumer(const Url& server, bool restores) {
  const auto ollama = std::make_shared<Ollama>(server);
  share::Consumer consumer;
  consumer.probe = [ollama](auto patience) { return ollama->probe(patience); };
  consumer.let_go = [ollama](std::size_t /*bytes*/, auto patience) {
    return ollama->unload(patience), Status();
  };
  if (!restores) return consumer;
  consumer.restore = [ollama](std::size_t /*most_bytes*/, auto patience) {
    return ollama->reload(patience), Status();
  };
  return consumer;
}

}  // namespace sluice::broker
