// The file that carries leases and debts across a restart. docs/reference/broker.md describes it.
#pragma once

#include <filesystem>
#include <map>
#include <mutex>

#include "broker/fields.hpp"
#include "sluice/share/arbiter.hpp"

namespace sluice::broker {

Json lease_json(const share::Lease& lease);

// Thread-safe.
class StateFile {
 public:
  // A file that does not exist has no records. `longest_term` bounds the term of a lease that was saved with
  // none. It writes nothing. Throws Error.
  StateFile(std::filesystem::path path, std::chrono::milliseconds longest_term);

  [[nodiscard]] share::Records records() const;
  Status save(const share::Records& records);

  // What a consumer needs in order to be restored. It is kept for as long as the consumer's debt, and is
  // otherwise an empty list.
  [[nodiscard]] Json note(const std::string& consumer) const;
  Status set_note(const std::string& consumer, Json note);

 private:
  Status write(const share::Records& records) const;

  const std::filesystem::path path_;
  mutable std::mutex mutex_;  // Guards what follows, and the file.
  share::Records records_;
  std::map<std::string, Json> notes_;
};

}  // namespace sluice::broker
