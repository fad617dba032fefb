/// The one rule for the paths that commands write to. Each check refuses before any work, and changes
/// nothing.
#pragma once

#include "io/runs/run_folder.hpp"

namespace heddle {

enum class OutputKind {
  text,    ///< it replaces a text file
  page,    ///< it replaces an .html file
  stored,  ///< a model, a dataset or an export, whose writer replaces a different one only with --force
};

/// Nothing is written over an input, or over a file of a dataset, a run, a checkpoint or a sweep. `flag` gave
/// the path.
void check_output_path(std::string_view flag, const fs::path& path, OutputKind kind,
                       std::span<const fs::path> inputs = {});

/// The same for the trace of a run, which replaces only a trace. The run need not exist yet.
void check_trace_path(const fs::path& path, const RunFolder& run);

/// Refuses a folder in which training would replace or delete what heddle has not written.
void check_run_folder(const RunFolder& run);

}  // namespace heddle
