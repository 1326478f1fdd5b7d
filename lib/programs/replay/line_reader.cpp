#include "replay/line_reader.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace sluice::tools {

Error line_error(std::size_t line, std::string_view cause, Code code) {
  return {code, fmt::format("line {}: {}", line, cause)};
}

bool LineReader::next(std::string& line) {
  line.clear();
  ++line_number_;
  while (offset_ < text_.size() || refill()) {
    if (offset_ == text_.size()) continue;
    if (std::exchange(after_carriage_return_, false) && text_[offset_] == '\n') ++offset_;
    const auto is_end = [](char c) { return c == '\n' || c == '\r' || c == '\0'; };
    const auto begin = text_.begin() + static_cast<std::ptrdiff_t>(offset_);
    const auto end = std::find_if(begin, text_.end(), is_end);
    line.append(begin, end);
    offset_ = static_cast<std::size_t>(end - text_.begin());
    if (line.size() > longest_line_bytes) {
      throw line_error(line_number_,
                       fmt::format("the line is longer than the limit of {} bytes", longest_line_bytes));
    }
    if (end == text_.end()) continue;
    if (*end == '\0') {
      throw line_error(line_number_, "there is a NUL byte, so this is not a text file in UTF-8");
    }
    after_carriage_return_ = text_[offset_++] == '\r';
    return true;
  }
  return !line.empty();
}

bool LineReader::refill() {
  constexpr std::size_t chunk_bytes = 64 * KiB;
  text_.resize(chunk_bytes);
  input_.read(text_.data(), chunk_bytes);
  text_.resize(static_cast<std::size_t>(input_.gcount()));
  offset_ = 0;
  if (input_.bad()) throw line_error(line_number_, "the trace could not be read");
  if (read_bytes_ == 0 && (text_.starts_with("\xFF\xFE") || text_.starts_with("\xFE\xFF"))) {
    iconv_t decoder = iconv_open("UTF-8", "UTF-16");
    if (reinterpret_cast<std::intptr_t>(decoder) == -1) {
      throw line_error(1, "UTF-16 cannot be read here; save it as UTF-8");
    }
    decoder_.reset(decoder);
  }
  read_bytes_ += text_.size();
  if (read_bytes_ > longest_input_bytes) {
    throw line_error(line_number_,
                     fmt::format("the trace is longer than the limit of {} bytes", longest_input_bytes));
  }
  constexpr std::size_t longest_character_bytes = 4;
  if (undecoded_.size() >= (text_.empty() ? 1 : longest_character_bytes)) {
    throw line_error(line_number_, "the text is not valid UTF-16");
  }
  if (text_.empty()) return false;
  if (decoder_) decode();
  return true;
}

// What cannot be decoded is kept. It is either half of a character, or a fault for refill() to report once
// the lines before it have been read.
void LineReader::decode() {
  undecoded_ += text_;
  text_.resize(2 * undecoded_.size());
  char* from = undecoded_.data();
  char* to = text_.data();
  std::size_t unread = undecoded_.size();
  std::size_t unwritten = text_.size();
  iconv(decoder_.get(), &from, &unread, &to, &unwritten);
  undecoded_.erase(0, undecoded_.size() - unread);
  text_.resize(text_.size() - unwritten);
}

}  // namespace sluice::tools
