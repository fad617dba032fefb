/// What a model.h5 and a checkpoint both hold beside their tensors.
#pragma once

#include "io/models/model_files.hpp"

namespace heddle {

struct ModelHeader {
  static constexpr const char* vocabulary_dataset = "vocabulary";

  std::string settings;         ///< the model's settings, as JSON text
  std::string vocabulary;       ///< the SentencePiece file
  std::string trained_on = {};  ///< the record of its training data, as JSON text, if it has one
  /// The oldest that describes the file, so that older programs read what they can: 2 if the vocabulary keeps
  /// the layout of text.
  int64_t format_version = 1;

  Format of(Format newest) const { return {newest.kind, format_version, newest.checksums}; }
};

inline void write_header(Hdf5Writer& file, const ModelHeader& header) {
  file.set("settings", header.settings);
  if (!header.trained_on.empty()) file.set("trained_on", header.trained_on);
  file.write<char>(ModelHeader::vocabulary_dataset, header.vocabulary);
}

inline ModelHeader read_header(const Hdf5Reader& file) {
  return {file.parse("settings", checked_settings), file.read<std::string>(ModelHeader::vocabulary_dataset),
          file.has("trained_on") ? file.text("trained_on") : "", file.number("format_version")};
}

}  // namespace heddle
