#include "weights/safetensors.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <boost/endian/conversion.hpp>
#include <boost/interprocess/file_mapping.hpp>
#include <filesystem>
#include <map>
#include <nlohmann/json.hpp>

#include "common/text.hpp"
#include "sluice/error.hpp"

namespace sluice::tools {
namespace {

using Bytes = std::span<const std::byte>;
using Json = nlohmann::json;

constexpr std::size_t length_bytes = 8;

[[noreturn]] void refuse(const std::string& cause) { throw Error(Code::invalid_argument, cause); }

boost::interprocess::mapped_region map_file(const std::string& path) try {
  namespace ipc = boost::interprocess;
  if (const std::uintmax_t size_bytes = std::filesystem::file_size(path); size_bytes < length_bytes) {
    refuse(fmt::format("it has only {} bytes, which is too few for a header", size_bytes));
  }
  return {ipc::file_mapping(path.c_str(), ipc::read_only), ipc::read_only};
} catch (const std::filesystem::filesystem_error& error) {
  refuse(error.code().message());
} catch (const boost::interprocess::interprocess_exception& error) {
  refuse(error.what());
}

bool is_list_of_counts(const Json& entry, const char* key) {
  return entry.contains(key) && entry[key].is_array() &&
         std::ranges::all_of(entry[key], &Json::is_number_unsigned);
}

// Newer types are taken on trust, since only their bytes matter here.
void check_shape(const std::string& name, const Json& entry, std::size_t size_bytes) {
  const std::map<std::string, double> widths = {{"BOOL", 1}, {"U8", 1},   {"I8", 1},  {"U16", 2}, {"I16", 2},
                                                {"F16", 2},  {"BF16", 2}, {"U32", 4}, {"I32", 4}, {"F32", 4},
                                                {"U64", 8},  {"I64", 8},  {"F64", 8}};
  const auto width = widths.find(entry["dtype"].get<std::string>());
  if (width == widths.end()) return;
  double shaped_bytes = width->second;
  for (const Json& extent : entry["shape"]) shaped_bytes *= extent.get<double>();
  if (shaped_bytes != static_cast<double>(size_bytes)) {
    refuse(
        fmt::format("the shape of {} takes {} bytes, but it has {}", quote(name), shaped_bytes, size_bytes));
  }
}

Safetensors::Tensor tensor_of(const std::string& name, const Json& entry, Bytes payload) {
  if (!entry.contains("dtype") || !entry["dtype"].is_string() || !is_list_of_counts(entry, "shape") ||
      !is_list_of_counts(entry, "data_offsets") || entry["data_offsets"].size() != 2) {
    refuse(quote(name) + " needs a dtype, a shape and two data_offsets");
  }
  const auto [begin, end] = entry["data_offsets"].get<std::pair<std::uint64_t, std::uint64_t>>();
  if (begin > end) refuse(quote(name) + " ends before it begins");
  if (end > payload.size()) {
    refuse(fmt::format("{} ends {} bytes past the end of the file, which may have been cut short",
                       quote(name), end - payload.size()));
  }
  check_shape(name, entry, end - begin);
  return {name, payload.subspan(begin, end - begin)};
}

Json parse_header(Bytes header) try {
  Json entries = Json::parse(header.begin(), header.end());
  if (!entries.is_object()) refuse("its header is not a JSON object");
  entries.erase("__metadata__");
  return entries;
} catch (const Json::exception& error) {
  refuse(fmt::format("its header is not JSON: {:.200}", error.what()));
}

std::vector<Safetensors::Tensor> tensors_in(Bytes file) {
  const std::uint64_t header_bytes =
      boost::endian::load_little_u64(reinterpret_cast<const unsigned char*>(file.data()));
  const Bytes rest = file.subspan(length_bytes);
  if (header_bytes > rest.size()) {
    refuse(fmt::format("it starts with a header's length of {} bytes, but only {} follow", header_bytes,
                       rest.size()));
  }
  const Bytes payload = rest.subspan(header_bytes);
  const Json entries = parse_header(rest.first(header_bytes));
  std::vector<Safetensors::Tensor> tensors;
  for (const auto& entry : entries.items()) tensors.push_back(tensor_of(entry.key(), entry.value(), payload));
  std::ranges::sort(tensors, {},
                    [](const auto& each) { return std::pair(each.bytes.data(), each.bytes.size()); });

  const std::byte* end = payload.data();
  for (const auto& [name, bytes] : tensors) {
    if (bytes.data() != end) {
      refuse(quote(name) + (bytes.data() < end ? " overlaps another tensor" : " follows a gap"));
    }
    end += bytes.size();
  }
  if (const auto left = payload.data() + payload.size() - end; left > 0) {
    refuse(fmt::format("its last {} bytes belong to no tensor", left));
  }
  if (payload.empty()) refuse("it has no weights");
  return tensors;
}

}  // namespace

Safetensors::Safetensors(const std::string& path) try
    : mapping_(map_file(path)), tensors_(tensors_in(bytes())) {
} catch (const Error& error) {
  refuse(fmt::format("'{}' cannot be read as safetensors: {}", path, error.what()));
}

}  // namespace sluice::tools
