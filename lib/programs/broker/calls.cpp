#include "broker/calls.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <httplib.h>
#include <spawn.h>
#include <sys/wait.h>

#include <array>
#include <csignal>
#include <future>
#include <regex>
#include <thread>

#include "common/text.hpp"
#include "common/words.hpp"
#include "sluice/sluice.hpp"

namespace sluice::broker {
namespace {

constexpr std::size_t longest_reply_bytes = MiB;
constexpr std::size_t longest_output_bytes = 4 * KiB;
constexpr std::chrono::milliseconds between_looks{2};

Error no_answer(const std::string& subject, const std::string& cause, Code code = Code::unavailable) {
  return {code, fmt::format("{} gave no answer: {}", subject, cause)};
}

// cpp-httplib has renamed this setting.
void send_paths_as_given(auto& client) {
  if constexpr (requires { client.set_path_encode(false); }) {
    client.set_path_encode(false);
  } else {
    client.set_url_encode(false);
  }
}

// The child gets none of the broker's sockets, blocked signals or ignored ones.
int spawn(pid_t& pid, const Command& command, int output) {
  posix_spawn_file_actions_t files{};
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_adddup2(&files, output, STDOUT_FILENO);
  posix_spawn_file_actions_addclosefrom_np(&files, STDERR_FILENO + 1);
  posix_spawnattr_t attributes{};
  posix_spawnattr_init(&attributes);
  sigset_t signals{};
  sigemptyset(&signals);
  posix_spawnattr_setsigmask(&attributes, &signals);
  sigaddset(&signals, SIGPIPE);
  posix_spawnattr_setsigdefault(&attributes, &signals);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETSID);
  const tools::Words arguments(command);
  const int error = posix_spawnp(&pid, arguments.get()[0], &files, &attributes, arguments.get(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&files);
  return error;
}

// Empty if it took too long. One that cannot be killed, or is stuck in a driver, is left to a thread to reap.
std::optional<int> await(pid_t pid, const Patience& patience) {
  for (int status = 0; !patience.is_over(); std::this_thread::sleep_for(between_looks)) {
    if (waitpid(pid, &status, WNOHANG) == pid) return status;
  }
  kill(-pid, SIGKILL);
  std::thread([pid] { waitpid(pid, nullptr, 0); }).detach();
  return std::nullopt;
}

}  // namespace

std::chrono::milliseconds Patience::left() const {
  return std::max(std::chrono::ceil<std::chrono::milliseconds>(deadline - std::chrono::steady_clock::now()),
                  std::chrono::milliseconds(1));
}

Error Patience::given_up(const std::string& subject) const {
  return stop.stop_requested() ? no_answer(subject, "it was interrupted", Code::cancelled)
                               : no_answer(subject, "it took too long", Code::timed_out);
}

Url parse_url(const std::string& text) {
  constexpr std::size_t longest = 2 * KiB;
  constexpr int last_port = 65535;
  const std::regex shape(R"((https?://(?:[-\w.]+|\[[0-9a-fA-F:]+\])(?::(\d{1,5}))?)(/[!-~]*)?)");
  std::smatch parts;
  if (text.size() > longest || !std::regex_match(text, parts, shape) ||
      (parts[2].matched && std::stoi(parts[2]) > last_port)) {
    throw Error(Code::invalid_argument, tools::quote(text) + " is not a URL such as http://HOST:PORT/PATH");
  }
  return {parts[1], parts[3].matched ? parts[3].str() : "/"};
}

void Answer::check() const {
  if (!succeeded) {
    throw Error(Code::task_failed, fmt::format("{} gave status {}{}", subject, status,
                                               text.empty() ? "" : ": " + tools::quote(text)));
  }
}

// The client's own timeouts are for each read, so another thread holds it to the whole.
Answer call(const Url& url, const std::optional<std::string>& body, const Patience& patience) {
  const std::string subject = url.origin + url.path;
  httplib::Client client(url.origin);
  client.set_connection_timeout(patience.left());
  client.set_read_timeout(patience.left() + std::chrono::seconds(1));
  client.set_write_timeout(patience.left() + std::chrono::seconds(1));
  send_paths_as_given(client);
  std::string text;
  httplib::Request request;
  request.method = body ? "POST" : "GET";
  request.path = url.path;
  request.body = body.value_or("");
  if (body) request.set_header("Content-Type", "application/json");
  request.content_receiver = [&](const char* data, std::size_t length, std::uint64_t /*offset*/,
                                 std::uint64_t /*total*/) {
    return text.append(data, length).size() <= longest_reply_bytes;
  };
  std::future<httplib::Result> sent = std::async(std::launch::async, [&] { return client.send(request); });
  while (sent.wait_for(between_looks) != std::future_status::ready) {
    // Again and again, since it does nothing before the connection is made.
    if (patience.is_over()) client.stop();
  }
  const httplib::Result reply = sent.get();
  if (text.size() > longest_reply_bytes) throw no_answer(subject, "its reply is too long");
  if (!reply && patience.is_over()) throw patience.given_up(subject);
  if (!reply) throw no_answer(subject, to_string(reply.error()));
  return {subject, reply->status / 100 == 2, reply->status, std::move(text)};
}

Answer call(const Command& command, bool keeps_output, const Patience& patience) {
  const std::string subject = tools::quote(command.front());
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC | O_NONBLOCK) != 0) {
    throw no_answer(subject, std::generic_category().message(errno));
  }
  pid_t pid = 0;
  const int error = spawn(pid, command, keeps_output ? ends[1] : STDERR_FILENO);
  const std::optional<int> status = error == 0 ? await(pid, patience) : std::nullopt;
  std::string text(longest_output_bytes, '\0');
  text.resize(static_cast<std::size_t>(std::max<ssize_t>(::read(ends[0], text.data(), text.size()), 0)));
  for (const int end : ends) close(end);
  if (error != 0) throw no_answer(subject, std::generic_category().message(error));
  if (!status) throw patience.given_up(subject);
  if (!WIFEXITED(*status)) throw no_answer(subject, fmt::format("signal {} ended it", WTERMSIG(*status)));
  return {subject, WEXITSTATUS(*status) == 0, WEXITSTATUS(*status), std::move(text)};
}

}  // namespace sluice::broker
