/// Writes a Hugging Face folder as a model.h5, a few rows at a time.
#include "io/models/model_writer.hpp"
#include "model/blocks/model_chunk.hpp"
#include "model/exchange/exchange.hpp"

namespace heddle {

void import_model(const fs::path& folder, const Languages& languages, const fs::path& out, bool replace) {
  const StoredModel theirs = open_published(folder, languages);
  make_writable_folder(fs::absolute(out).parent_path());
  std::deque<StagedFile> staged;
  write_model_file(staged.emplace_back(out).path(), theirs.header(), theirs.weights(),
                   std::bind_front(&StoredModel::read, &theirs), theirs.steps());
  publish_all(staged, replace);
  const ModelConfig model = config_from_json_text(theirs.header().settings, folder);
  note("{}: {} parameters and {} pieces{}; prepare data for it with --vocab {}", out.string(),
       parameter_count(model), model.vocabulary, model.head == HeadKind::none ? ", and no head" : "",
       out.string());
}

}  // namespace heddle
