/// The flags of `heddle prepare`, and which of them go together.
#pragma once

#include "io/data/preparation.hpp"
#include "launch/options/command_line.hpp"

namespace heddle {

struct PrepareOptions {
  std::vector<std::string> train_sources;
  std::vector<std::string> train_targets;
  std::vector<std::string> train_tables;
  std::vector<std::string> train_texts;
  std::vector<std::string> train_labelled;
  std::string valid_labelled;
  std::string second_text_column;
  std::string label_column;
  std::optional<int64_t> max_length;
  std::optional<int64_t> context;
  std::string valid_text;
  std::string text_column;
  std::optional<DocumentUnit> documents;
  std::string valid_table;
  TableForm form;
  std::string valid_source;
  std::string valid_target;
  std::vector<std::string> valid_sets;  ///< name, source, target, name...
  std::string encoding = "utf-8";
  std::optional<std::string> source_encoding;
  std::optional<std::string> target_encoding;
  fs::path vocabulary;
  fs::path out;
  std::optional<int> threads;
  std::optional<int64_t> vocabulary_sample;
  Preparation preparation;

  TextFiles text(const std::vector<std::string>& sources, const std::vector<std::string>& targets) const {
    return {sources,
            targets,
            source_encoding.value_or(encoding),
            target_encoding.value_or(encoding),
            form,
            !train_texts.empty(),
            text_column,
            documents,
            keeps_line_ends()};
  }

  /// In the cells of a table. A decoder's prompts and answers are like the documents that it has learned.
  bool keeps_line_ends() const {
    const std::optional<Vocabulary>& given = preparation.vocabulary;
    return given && (given->is_imported() || (preparation.for_decoder && given->keeps_layout()));
  }

  /// Every path that it reads.
  std::vector<fs::path> inputs() const {
    std::vector<fs::path> paths{valid_source, valid_target,   valid_table,
                                valid_text,   valid_labelled, vocabulary};
    for (const auto* list : {&train_sources, &train_targets, &train_tables, &train_texts, &train_labelled})
      paths.insert(paths.end(), list->begin(), list->end());
    paths.insert(paths.end(), preparation.cleaning.excluded.begin(), preparation.cleaning.excluded.end());
    for (size_t i = 0; i < valid_sets.size(); ++i) {
      if (i % 3 > 0) paths.emplace_back(valid_sets[i]);
    }
    std::erase(paths, fs::path());
    return paths;
  }

  TextFiles training() const {
    if (!train_texts.empty()) return text(train_texts, {});
    if (!train_labelled.empty()) return text(train_labelled, {});
    return text(train_tables.empty() ? train_sources : train_tables, train_targets);
  }
};

PrepareOptions read_prepare_options(Arguments arguments);

}  // namespace heddle
