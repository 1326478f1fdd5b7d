// ollama as a consumer. It does not say whether a model is in use, so that is read from the model's expiry:
//
//   it has passed              a request outlasts the model's keep-alive, or is finishing before an unload
//   it moves with the clock    the model is loading, or is in its first request
//   it has moved once          a request has ended since the last look
//
// Any other request cannot be seen. ollama finishes it before it unloads, so asking loses no work.
#include <cstring>
#include <ctime>

#include "broker/consumers.hpp"
#include "broker/log.hpp"

namespace sluice::broker {
namespace {

struct Model {
  std::string name;
  std::size_t bytes = 0;
  std::optional<int> context_length;
  std::string expiry;
};
using Models = std::vector<Model>;

// Empty if it is no time of RFC 3339.
std::optional<std::chrono::duration<double>> time_until(const std::string& moment) {
  std::tm parts{};
  const char* fraction = strptime(moment.c_str(), "%Y-%m-%dT%H:%M:%S", &parts);
  if (!fraction) return std::nullopt;
  const std::size_t digits = std::strspn(fraction, ".0123456789");
  if (!strptime(fraction + digits, "%z", &parts)) return std::nullopt;
  const long offset = parts.tm_gmtoff;
  const double seconds =
      static_cast<double>(timegm(&parts) - offset) + tools::parse_decimal({fraction, digits}).value_or(0);
  return std::chrono::duration<double>(seconds) - std::chrono::system_clock::now().time_since_epoch();
}

bool has_expired(const Model& model) {
  const auto left = time_until(model.expiry);
  return left && left->count() < 0;
}

bool any_has_moved(const Models& before, const Models& now) {
  return std::ranges::any_of(now, [&](const Model& model) {
    const auto earlier = std::ranges::find(before, model.name, &Model::name);
    return earlier == before.end() || earlier->expiry != model.expiry;
  });
}

// With another context length, the next request would load the model a second time.
Json request_to_load(const Model& model) {
  Json request = {{"model", model.name}};
  if (model.context_length > 0) request["options"] = {{"num_ctx", *model.context_length}};
  if (time_until(model.expiry) > std::chrono::years(100)) request["keep_alive"] = -1;
  return request;
}

// One model's failure must not keep the later ones from their turn.
void for_each_even_if_some_fail(const auto& all, const auto& action) {
  Status first_failure;
  for (const auto& each : all) {
    try {
      action(each);
    } catch (const Error& error) {
      if (error.code() == Code::cancelled || error.code() == Code::timed_out) throw;
      if (first_failure) first_failure = error;
    }
  }
  first_failure.check();
}

class Ollama {
 public:
  Ollama(Url server, std::string name, StateFile* state)
      : server_(std::move(server)), name_(std::move(name)), state_(state) {
    while (server_.path.ends_with('/')) server_.path.pop_back();
  }

  share::Holding probe(const Patience& patience) {
    const Models models = list(patience);
    std::unique_lock lock(mutex_);
    const bool was_used = any_has_moved(std::exchange(last_seen_, models), models);
    const std::string own_load = own_load_;
    lock.unlock();
    const auto of_others = [&](Models all) {
      std::erase_if(all, [&](const Model& model) { return model.name == own_load; });
      return all;
    };
    share::Holding holding;
    holding.busy = std::ranges::any_of(of_others(models), has_expired) ||
                   (was_used && any_has_moved(models, of_others(list(patience))));
    for (const Model& model : models) holding.bytes += std::min(model.bytes, SIZE_MAX - holding.bytes);
    lock.lock();
    if (was_used || holding.busy) last_used_ = Clock::now();
    holding.idle_for = std::chrono::duration_cast<std::chrono::milliseconds>(Clock::now() - last_used_);
    return holding;
  }

  void unload(const Patience& patience) {
    const Models models = list(patience);
    note_own_load("");
    if (state_) remember(models);
    for_each_even_if_some_fail(models, [&](const Model& model) {
      const Answer answer = ask("/api/generate", {{"model", model.name}, {"keep_alive", 0}}, patience);
      if (answer.status != not_found) answer.check();
    });
  }

  void reload(const Patience& patience) {
    const Json owed = state_->note(name_);
    if (owed.empty()) {
      log_warning(fmt::format("'{}' has no models on record, and will load them on use", name_));
    }
    for_each_even_if_some_fail(owed, [&](const Json& model) {
      note_own_load(model.at("request").at("model"));
      load(model.at("request"), patience);
      note_own_load("");
    });
  }

 private:
  using Clock = std::chrono::steady_clock;
  static constexpr int bad_request = 400;
  static constexpr int not_found = 404;

  void note_own_load(const std::string& model) {
    const std::lock_guard lock(mutex_);
    own_load_ = model;
  }

  [[nodiscard]] Answer ask(const char* route, const Json& body, const Patience& patience) const {
    return call({server_.origin, server_.path + route},
                body.is_null() ? std::nullopt : std::optional(to_text(body)), patience);
  }

  // One that is wholly in host memory is none of the broker's business.
  [[nodiscard]] Models list(const Patience& patience) const {
    const Answer answer = ask("/api/ps", {}, patience);
    answer.check();
    Models models;
    for (const Json& each : Fields::parse(answer.text).list("models")) {
      Fields fields(each);
      if (const std::size_t bytes = fields.size("size_vram").value_or(0); bytes > 0) {
        models.push_back({Fields::required("name", fields.text("name")), bytes,
                          fields.integer("context_length"), fields.text("expires_at").value_or("")});
      }
    }
    return models;
  }

  // The room that is owed is that of the largest set that was unloaded, so earlier models stay only while
  // they fit in that beside the latest.
  void remember(const Models& models) const {
    const Json earlier = state_->note(name_);
    std::size_t owed_bytes = 0;
    for (const Json& model : earlier) owed_bytes += model.at("bytes").get<std::size_t>();
    Json note = Json::array();
    std::size_t bytes = 0;
    for (const Model& model : models) {
      note.push_back({{"bytes", model.bytes}, {"request", request_to_load(model)}});
      bytes += model.bytes;
    }
    for (const Json& model : earlier) {
      const auto its_bytes = model.at("bytes").get<std::size_t>();
      const auto name = model.at("request").at("model").get<std::string>();
      if (bytes + its_bytes > owed_bytes || std::ranges::count(models, name, &Model::name) > 0) continue;
      note.push_back(model);
      bytes += its_bytes;
    }
    if (const Status saved = state_->set_note(name_, note); !saved) {
      log_warning(fmt::format("the models of '{}' will not outlast a restart: {}", name_, saved.message()));
    }
  }

  // A request with no prompt, or no input, only loads the model. Each route refuses the other's kind of
  // model.
  void load(Json request, const Patience& patience) const {
    Answer answer = ask("/api/generate", request, patience);
    if (answer.status == bad_request) {
      request["input"] = Json::array();
      answer = ask("/api/embed", request, patience);
    }
    if (answer.status != bad_request && answer.status != not_found) return answer.check();
    log_warning(
        fmt::format("'{}' will not load {} again: {}", name_, request.at("model").dump(), answer.text));
  }

  Url server_;
  std::string name_;
  StateFile* state_;      // Null if it is not restored.
  std::mutex mutex_;      // Guards what follows.
  std::string own_load_;  // A restore has begun to load it, which is nobody's work.
  Models last_seen_;
  Clock::time_point last_used_ = Clock::now();
};

}  // namespace

share::Consumer ollama_consumer(const Url& server, bool restores, const std::string& name, StateFile& state) {
  const auto ollama = std::make_shared<Ollama>(server, name, restores ? &state : nullptr);
  share::Consumer consumer{.loads_before_answering = true};
  consumer.probe = [ollama](auto patience) { return ollama->probe({patience}); };
  consumer.let_go = [ollama](std::size_t /*bytes*/, auto patience) {
    ollama->unload({patience});
    return Status();
  };
  if (restores) {
    set_restore(consumer,
                [ollama](std::size_t /*most_bytes*/, const Patience& patience) { ollama->reload(patience); });
  }
  return consumer;
}

}  // namespace sluice::broker
