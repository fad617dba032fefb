/// Models to and from a folder of Hugging Face's. Neither changes a file that differs, unless it may
/// `replace` it.
#pragma once

#include <deque>

#include "io/models/stored_model.hpp"

namespace heddle {

void export_model(const StoredModel& stored, const fs::path& folder, bool replace);
void import_model(const fs::path& folder, const fs::path& out, bool replace);

/// Publishes all of them, or none.
void publish_all(const std::deque<Draft>& drafts, bool replace);

}  // namespace heddle
