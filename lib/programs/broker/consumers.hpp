// The kinds of consumer that the file can name. Each has only its functions filled in.
#pragma once

#include "broker/calls.hpp"
#include "sluice/share/consumer.hpp"

namespace sluice::broker {

template <class Way>
struct Ways {
  Way probe;
  std::optional<Way> let_go;
  std::optional<Way> restore;
};

// With `size_bytes`, a probe's success means that it holds that much, and its failure that it holds nothing.
share::Consumer http_consumer(const Ways<Url>& routes, std::optional<std::size_t> size_bytes);
share::Consumer command_consumer(const Ways<Command>& commands, std::optional<std::size_t> size_bytes);

share::Consumer ollama_consumer(const Url& server, bool restores);

}  // namespace sluice::broker
