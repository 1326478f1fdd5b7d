#pragma once

#include <iconv.h>

#include <cstddef>
#include <istream>
#include <memory>
#include <string>

#include "sluice/data.hpp"
#include "sluice/error.hpp"

namespace sluice::tools {

Error line_error(std::size_t line, std::string_view cause, Code code = Code::invalid_argument);

// Reads text a line at a time, in bounded memory. Lines end in LF, CRLF or CR. The text is UTF-8, or UTF-16
// if it starts with that encoding's byte order mark.
class LineReader {
 public:
  static constexpr std::size_t longest_line_bytes = 1 * MiB;
  static constexpr std::size_t longest_input_bytes = 1 * GiB;

  explicit LineReader(std::istream& input) noexcept : input_(input) {}

  // False at the end. Throws Error.
  bool next(std::string& line);
  [[nodiscard]] std::size_t line_number() const noexcept { return line_number_; }

 private:
  bool refill();
  void decode();

  std::istream& input_;
  std::unique_ptr<std::remove_pointer_t<iconv_t>, int (*)(iconv_t)> decoder_{nullptr, iconv_close};
  std::string undecoded_;
  std::string text_;
  std::size_t offset_ = 0;
  std::size_t read_bytes_ = 0;
  std::size_t line_number_ = 0;
  bool after_carriage_return_ = false;
};

}  // namespace sluice::tools
