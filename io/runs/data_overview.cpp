#include "io/runs/data_overview.hpp"

#include <fstream>
#include <nlohmann/json.hpp>

namespace heddle {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(DataOverview, fingerprint, validation, vocabulary, sources,
                                                references, source_language, reference_language, has_pairs,
                                                has_text, classes)

void write_overview(const RunFolder& run, const DataOverview& overview) {
  write_atomically(run.overview_file(), nlohmann::json(overview).dump() + '\n');
}

std::optional<DataOverview> read_overview(const RunFolder& run) {
  if (!fs::is_regular_file(run.overview_file())) return std::nullopt;
  try {
    const auto json = nlohmann::json::parse(std::ifstream(run.overview_file()));
    // The first release wrote only these keys.
    for (const char* key : {"fingerprint", "validation", "vocabulary", "sources", "references"}) {
      if (!json.contains(key)) return std::nullopt;
    }
    auto overview = json.get<DataOverview>();
    overview.references.resize(overview.sources.size());
    return overview;
  } catch (const nlohmann::json::exception&) {
    return std::nullopt;
  }
}

}  // namespace heddle
