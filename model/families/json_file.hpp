/// Reads the JSON files of a Hugging Face folder.
#pragma once

#include <nlohmann/json.hpp>

#include "io/storage/files.hpp"
#include "parallel/core/messages.hpp"

namespace heddle {

/// Of the files beside the weights, in bytes.
constexpr int64_t largest_small_file = 1 << 28;

/// The file must hold an object. Its depth is bounded, since copying and printing it recurse.
inline nlohmann::json read_json_object(const fs::path& file) {
  using nlohmann::json;
  const auto bound_depth = [&](int depth, json::parse_event_t /*event*/, json& /*value*/) {
    if (depth > 64) throw InputError("{} cannot be read: it is nested too deeply", file.string());
    return true;
  };
  try {
    return json::parse(read_file(file, largest_small_file), bound_depth).get<json::object_t>();
  } catch (const json::exception& error) {
    throw InputError("{} cannot be read: {}", file.string(), error.what());
  }
}

/// Does work on what a JSON file held, and blames the file for whatever that refuses.
template <class Work>
auto blaming(const fs::path& file, Work work) {
  try {
    return work();
  } catch (const nlohmann::json::exception& error) {
    throw InputError("{} cannot be read: {}", file.string(), error.what());
  } catch (const InputError& error) {
    throw InputError("{}: {}", file.string(), error.what());
  }
}

}  // namespace heddle
