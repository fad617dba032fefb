#include "io/runs/overview.hpp"

#include <fstream>
#include <nlohmann/json.hpp>

namespace heddle {

// The keys that every data.json has. The first release wrote no others.
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(DataOverview, fingerprint, validation, vocabulary, sources, references)

void write_overview(const RunFolder& run, const DataOverview& overview) {
  nlohmann::json json = overview;
  json["source_language"] = overview.source_language;
  json["reference_language"] = overview.reference_language;
  json["has_pairs"] = overview.has_pairs;
  json["has_text"] = overview.has_text;
  write_atomically(run.overview_file(), json.dump() + '\n');
}

std::optional<DataOverview> read_overview(const RunFolder& run) {
  if (!fs::is_regular_file(run.overview_file())) return std::nullopt;
  try {
    const auto json = nlohmann::json::parse(std::ifstream(run.overview_file()));
    auto overview = json.get<DataOverview>();
    overview.source_language = json.value("source_language", "");
    overview.reference_language = json.value("reference_language", "");
    overview.has_pairs = json.value("has_pairs", false);
    overview.has_text = json.value("has_text", false);
    overview.references.resize(overview.sources.size());
    return overview;
  } catch (const nlohmann::json::exception&) {
    return std::nullopt;
  }
}

}  // namespace heddle
