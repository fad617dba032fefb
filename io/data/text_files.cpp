#include "io/data/text_files.hpp"

#include <unistd.h>

#include <cerrno>

#include "io/data/parallel_text.hpp"
#include "parallel/core/messages.hpp"

namespace heddle {

namespace {

/// Does not open the file, which may be a pipe.
void require_readable(const std::string& path) {
  if (path == "-" || access(path.c_str(), R_OK) == 0) return;
  throw InputError("cannot open {}: {}", path, std::generic_category().message(errno));
}

}  // namespace

PairSource TextFiles::open() const {
  std::ranges::for_each(sources, require_readable);
  std::ranges::for_each(targets, require_readable);
  return [files = *this, opened = size_t{0}, text = std::shared_ptr<ParallelText>()](TextPair& pair) mutable {
    for (; !text || !text->next(pair); ++opened) {
      if (opened == files.sources.size()) return false;
      text = std::make_shared<ParallelText>(LineReader(files.sources[opened], files.source_encoding),
                                            LineReader(files.targets.at(opened), files.target_encoding));
    }
    return true;
  };
}

std::string TextFiles::name() const {
  const std::string first = file_name(sources.front()) + " and " + file_name(targets.front());
  return sources.size() == 1 ? first : fmt::format("{}, and the files after them,", first);
}

}  // namespace heddle
