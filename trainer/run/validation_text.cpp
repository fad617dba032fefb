#include "trainer/run/validation_text.hpp"

#include <fstream>
#include <nlohmann/json.hpp>

#include "io/data/dataset.hpp"
#include "io/storage/checksum.hpp"

namespace heddle {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(TextPair, source, target)

namespace {

/// None if the file is missing or damaged.
std::vector<TextPair> kept_text(const RunFolder& run) {
  if (!fs::is_regular_file(run.validation_pairs())) return {};
  try {
    return nlohmann::json::parse(std::ifstream(run.validation_pairs()));
  } catch (const nlohmann::json::exception&) {
    return {};
  }
}

}  // namespace

std::string fingerprint_of(std::span<const TextPair> text) {
  Checksum checksum;
  for (const auto& [source, target] : text) {
    const std::string lines = fmt::format("{}\n{}\n", source, target);
    checksum.add(std::as_bytes(std::span(lines)));
  }
  return checksum.hex();
}

std::vector<std::string> side_of(std::span<const TextPair> text, std::string TextPair::*side) {
  std::vector<std::string> lines;
  for (const TextPair& pair : text) lines.push_back(pair.*side);
  return lines;
}

void keep_validation_text(const RunFolder& run, std::span<const TextPair> text) {
  write_atomically(run.validation_pairs(), nlohmann::json(text).dump() + '\n');
}

std::vector<TextPair> find_validation_text(const RunFolder& run, const std::string& fingerprint) {
  if (std::vector<TextPair> text = kept_text(run); fingerprint_of(text) == fingerprint) return text;
  for (const fs::path& path : run.read_data_paths()) {
    const Dataset dataset(path);
    for (const std::string& name : dataset.validation_names()) {
      if (std::vector<TextPair> text = dataset.validation_text(name); fingerprint_of(text) == fingerprint)
        return text;
    }
  }
  throw InputError("neither the run nor a dataset that it names has its validation set");
}

}  // namespace heddle
