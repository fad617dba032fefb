#include "io/data/text_files.hpp"

#include <unistd.h>

#include <cerrno>

#include "io/data/parallel_text.hpp"
#include "io/text/unicode.hpp"
#include "parallel/core/messages.hpp"

namespace heddle {

namespace {

/// Does not open the file, which may be a pipe.
void require_readable(const std::string& path) {
  refuse_workbook(path);
  if (path == "-" || access(path.c_str(), R_OK) == 0) return;
  throw InputError("cannot open {}: {}", path, std::generic_category().message(errno));
}

PairSource lines_as_sources(LineReader text) {
  return [lines = std::make_shared<LineReader>(std::move(text))](InputPair& pair) {
    pair = {.line = lines->line_number() + 1};
    return lines->next(pair.text.source);
  };
}

PairSource read_documents(LineReader text, const TextFiles& files) {
  TableForm form = files.form;
  form.one_column = true;
  form.source_column = form.target_column = files.text_column.empty() ? "text" : files.text_column;
  const bool is_table = !files.text_column.empty() || is_named_as_a_table(text.name());
  return [all = is_table ? read_table(std::move(text), form)
                         : lines_as_sources(std::move(text))](InputPair& pair) {
    while (all(pair)) {
      pair.text.target.clear();
      if (!pair.kept() || !is_blank_line(pair.text.source)) return true;
    }
    return false;
  };
}

PairSource open_one(const TextFiles& files, size_t file, bool lenient) {
  LineReader sources(files.sources[file], files.source_encoding, lenient);
  if (files.one_language) return read_documents(std::move(sources), files);
  if (files.targets.empty()) return read_table(std::move(sources), files.form);
  LineReader targets(files.targets.at(file), files.target_encoding, lenient);
  return std::bind_front(&ParallelText::next,
                         std::make_shared<ParallelText>(std::move(sources), std::move(targets)));
}

}  // namespace

PairSource TextFiles::open(bool lenient) const {
  std::ranges::for_each(sources, require_readable);
  std::ranges::for_each(targets, require_readable);
  return [files = *this, lenient, opened = size_t{0}, text = PairSource()](InputPair& pair) mutable {
    for (; !text || !text(pair); ++opened) {
      if (opened == files.sources.size()) return false;
      text = open_one(files, opened, lenient);
    }
    pair.file = opened - 1;
    if (lenient || pair.kept()) return true;
    throw InputError("{}:{}: {}; mend it or, in training text, give --drop invalid",
                     file_name(files.sources[pair.file]), pair.line, pair.detail);
  };
}

std::string TextFiles::name() const {
  const std::string source = file_name(sources.front());
  const std::string first = targets.empty() ? (one_language ? "the lines of " : "the rows of ") + source
                                            : source + " and " + file_name(targets.front());
  return sources.size() == 1 ? first : fmt::format("{}, and the files after them,", first);
}

}  // namespace heddle
