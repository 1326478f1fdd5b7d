// A card of 16,384 MiB, consumers on loopback, and a broker process. The broker sees the card through the CPU
// stand-in for CUDA, or where there is none through the stand-in for NVML. Either way, what everybody holds
// is mirrored into a file.
#pragma once

#include <fmt/format.h>
#include <httplib.h>

#include <condition_variable>
#include <nlohmann/json.hpp>

#include "support/child.hpp"
#include "support/folder.hpp"
#include "support/rig.hpp"

namespace sluice::test {

using Json = nlohmann::json;

struct Reply {
  int status;
  Json body;
};

class Site : public testing::Test {
 protected:
  static constexpr std::size_t card_mib = 16384;

  Site() { hold("strangers", 0); }
  ~Site() override {
    if (broker) {
      EXPECT_EQ(broker->end(SIGTERM), 0) << broker->read_all();
    }
    meanwhile([&] { is_over = true; });
    stop_consumers();
  }

  void meanwhile(const std::function<void()>& change) {
    const std::lock_guard lock(mutex_);
    change();
    changed_.notify_all();
  }
  void await(const std::function<bool()>& condition) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, condition);
  }

  void hold(const std::string& name, std::size_t mib) {
    const std::lock_guard lock(mutex_);
    held_[name] = mib;
    std::size_t used = 0;
    for (const auto& [holder, each] : held_) used += each;
    folder.write("held", fmt::format("{}M", used));
    folder.write(
        "nvml.json",
        Json{{"cards", {{{"uuid", "GPU-aa"}, {"total", card_mib * MiB}, {"free", (card_mib - used) * MiB}}}}}
            .dump());
    changed_.notify_all();
  }
  std::size_t held(const std::string& name) {
    const std::lock_guard lock(mutex_);
    return held_[name];
  }
  void await_holding(const std::string& name, std::size_t mib) {
    await([&] { return held_[name] == mib; });
  }

  [[nodiscard]] std::string url(const std::string& path) const {
    return fmt::format("http://127.0.0.1:{}{}", consumers_port_, path);
  }

  // An HTTP consumer that holds `mib`, and answers a request to unload by calling `unload`.
  void add_service(const std::string& name, std::size_t mib, int priority,
                   const std::function<void()>& unload) {
    hold(name, mib);
    consumers.Get("/" + name, [this, name](const auto&, auto& response) {
      response.set_content(Json{{"bytes", held(name) * MiB}}.dump(), "application/json");
    });
    consumers.Post("/" + name, [this, unload](const auto&, auto&) { ++unloads, unload(); });
    tables += fmt::format(
        "[[consumer]]\nname = '{0}'\nkind = 'http'\npriority = {1}\nprobe_url = '{2}'\nunload_url = '{2}'\n",
        name, priority, url("/" + name));
  }

  // Answers as ollama does, for whichever of its models hold memory. A test changes these within meanwhile().
  struct Model {
    std::size_t mib = 0;
    bool embeds = false;
    std::function<std::string()> expiry = [] { return "2099-01-01T00:00:00.5+02:00"; };
    int load_status = 200;
    bool hangs_once_listed = false;
    Json last_load = {};
  };
  std::map<std::string, Model> models = {{"embed:v2", {500, true}}, {"llama:8b", {8192}}};

  void add_ollama(const std::string& more = "") {
    consumers.Get("/api/ps", [this](const auto&, auto& response) {
      Json loaded = Json::array({{{"name", "in host memory"}, {"size_vram", 0}}});
      const std::lock_guard lock(mutex_);
      for (const auto& [name, model] : models) {
        if (held_[name] == 0) continue;
        loaded.push_back({{"name", name},
                          {"size_vram", held_[name] * MiB},
                          {"expires_at", model.expiry()},
                          {"context_length", 32768}});
      }
      response.set_content(Json{{"models", loaded}}.dump(), "application/json");
    });
    consumers.Post(
        "/api/(generate|embed)", [this](const httplib::Request& request, httplib::Response& response) {
          const Json body = Json::parse(request.body);
          Model& model = models.at(body.at("model"));
          if (body.value("keep_alive", -1) == 0) {
            ++unloads;
            return hold(body.at("model"), 0);
          }
          meanwhile([&] {
            model.last_load = body;
            response.status = model.embeds == (request.matches[1] == "embed") ? model.load_status : 400;
          });
          if (response.status == 200) hold(body.at("model"), model.mib);
          await([&] { return !model.hangs_once_listed || is_over; });
        });
    tables += fmt::format("[[consumer]]\nname = 'chat'\nkind = 'ollama'\npriority = 1\nurl = '{}'\n{}\n",
                          url("/"), more);
    hold("llama:8b", 8192);
  }

  [[nodiscard]] std::vector<std::string> command() const {
#ifdef SLUICE_CUDA_ON_CPU
    // A machine's real NVML must not list its real cards.
    folder.write("no-cards.json", R"({"init_reply": 9})");
    return {"env",
            std::string("LD_LIBRARY_PATH=") + SLUICE_STAND_INS,
            "SLUICE_TEST_NVML=" + folder / "no-cards.json",
            SLUICE_CUDA_ON_CPU,
            "--memory",
            "16G",
            "--held-file",
            folder / "held",
            "--",
            SLUICE_BROKER,
            folder / "broker.toml"};
#else
    return {"env", std::string("LD_LIBRARY_PATH=") + SLUICE_STAND_INS,
            "SLUICE_TEST_NVML=" + folder / "nvml.json", SLUICE_BROKER, folder / "broker.toml"};
#endif
  }

  void write_config(const std::string& settings) const {
    folder.write("broker.toml",
                 fmt::format("listen = '127.0.0.1:{}'\ncard = 'GPU-'\n{}\n{}", asked_port, settings, tables));
  }

  void start(const std::string& settings = "") {
    if (!listener_.joinable()) listen();
    write_config(settings);
    const std::string line = broker.emplace(command()).read_until();
    ASSERT_THAT(line, HasSubstr("on 127.0.0.1 port "));
    port = std::stoi(line.substr(line.rfind(' ')));
  }

  // Reads on to the next line that has `words`.
  std::string await_log(const std::string& words) {
    std::string line;
    do {
      line = broker->read_until();
    } while (!line.empty() && line.find(words) == std::string::npos);
    EXPECT_THAT(line, HasSubstr(words));
    return line;
  }

  [[nodiscard]] Json status() const { return send("GET", "/v1/status").body; }
  void await_waiting(int count) const {
    while (status().at("waiting") != count) std::this_thread::yield();
  }

  void stop_consumers() {
    if (!listener_.joinable()) return;
    consumers.stop();
    listener_.join();
  }

  [[nodiscard]] Reply send(const std::string& method, const std::string& path, const std::string& body = "",
                           httplib::Headers headers = {}) const {
    httplib::Client client("127.0.0.1", port);
    client.set_read_timeout(std::chrono::seconds(200));
    httplib::Request request;
    request.method = method;
    request.path = path;
    request.headers = std::move(headers);
    request.body = body;
    const httplib::Result reply = client.send(request);
    if (!reply) return {0, to_string(reply.error())};
    return {reply->status, path == "/metrics" ? Json(reply->body) : Json::parse(reply->body)};
  }

  [[nodiscard]] Reply lease(std::size_t mib, int priority, double wait_seconds = 100) const {
    return send(
        "POST", "/v1/lease",
        Json{{"bytes", fmt::format("{} MiB", mib)}, {"priority", priority}, {"wait_seconds", wait_seconds}}
            .dump());
  }
  [[nodiscard]] static std::string path_of(const Reply& granted) {
    return "/v1/lease/" + granted.body.at("id").get<std::string>();
  }
  void release(const Reply& granted) const { EXPECT_EQ(send("DELETE", path_of(granted)).status, 200); }

  Folder folder;
  httplib::Server consumers;
  std::string tables;
  std::atomic<int> unloads = 0;
  std::optional<Child> broker;
  int asked_port = 0;
  int port = 0;
  bool is_over = false;

 private:
  void listen() {
    listener_ = std::thread([this] { consumers.listen_after_bind(); });
    while (!consumers.is_running()) std::this_thread::yield();
  }

  std::mutex mutex_;
  std::condition_variable changed_;
  std::map<std::string, std::size_t> held_;
  const int consumers_port_ = consumers.bind_to_any_port("127.0.0.1");
  std::thread listener_;
};

}  // namespace sluice::test
