// The kinds of consumer that the file can name. Each has only its functions filled in.
#pragma once

#include "broker/calls.hpp"
#include "broker/state_file.hpp"
#include "sluice/share/consumer.hpp"

namespace sluice::broker {

template <class Way>
struct Ways {
  Way probe;
  std::optional<Way> let_go;
  std::optional<Way> restore;
};

// With `size_bytes`, a probe's success means that it holds that much, and its failure that it holds nothing.
// One over HTTP may take minutes to let go, so `closing` ends the wait for that.
share::Consumer http_consumer(const Ways<Url>& routes, std::optional<std::size_t> size_bytes,
                              const std::stop_token& closing);
share::Consumer command_consumer(const Ways<Command>& commands, std::optional<std::size_t> size_bytes);

// `state` keeps the models that are to be restored, under `name`, and must outlive the consumer.
share::Consumer ollama_consumer(const Url& server, bool restores, const std::string& name, StateFile& state);

// What the kinds have in common. `restore` throws Error, and gives up when its patience is stopped.
void set_restore(share::Consumer& consumer,
                 std::function<void(std::size_t most_bytes, const Patience&)> restore);
share::Holding holding_in(Fields& answer);
// Null stands for all that there is.
Json bytes_json(std::size_t bytes);

}  // namespace sluice::broker
