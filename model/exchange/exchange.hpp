/// Export to a Hugging Face model folder, and import from one. Without `replace`, neither overwrites a file
/// that has other contents.
#pragma once

#include <deque>

#include "model/families/published_model.hpp"

namespace heddle {

void export_model(const StoredModel& stored, const fs::path& folder, bool replace);
void import_model(const fs::path& folder, const Languages& languages, const fs::path& out, bool replace);

/// Whether an export could have written it, and a model's weights lie beside it.
bool is_file_of_an_export(const fs::path& file);

/// Publishes all of them, or none. A file that is empty or has the same bytes is overwritten even without
/// `replace`.
void publish_all(const std::deque<StagedFile>& staged, bool replace);

}  // namespace heddle
