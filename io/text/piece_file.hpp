/// Reads and writes the fields of a SentencePiece file, which the library's interface does not expose.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace heddle {

class Vocabulary;

/// It views the file's bytes. The numbers are those of sentencepiece_model.proto.
struct PieceFile {
  enum class Kind { ordinary = 1, unknown, control, user_defined, unused, byte };

  struct Piece {
    std::string_view text;
    float score = 0;
    Kind kind = Kind::ordinary;
  };

  /// SentencePiece must have parsed the same bytes.
  explicit PieceFile(std::string_view bytes);

  /// One without pieces, which rewrites no text.
  static PieceFile empty_bpe();

  bool is_bpe() const;
  bool has_byte_pieces() const;
  /// Its rules of replacement, as SentencePiece compiled them.
  std::string_view character_map() const;
  /// Whether it replaces characters before it encodes, as NFKC does.
  bool rewrites_text() const;
  /// Whether it puts a space before a text.
  bool adds_a_space() const;
  /// Whether it drops repeated spaces, and those at the ends.
  bool drops_spaces() const;

  /// Fields that, at the end of a file, make it keep runs of spaces and mark it as one that keeps layout.
  static std::string layout_fields();

  /// The file as it is now, with this piece as its end of sentence.
  std::string bytes(std::string_view eos) const;

  std::vector<Piece> pieces;
  std::string training;  ///< its trainer_spec
  std::string normalizer;
  /// Whole files, if each language has one of its own. They lie in fields that SentencePiece ignores.
  std::string_view source;
  std::string_view target;
  bool keeps_layout = false;  ///< in such a field too
};

/// Refuses an imported vocabulary.
PieceFile piece_file_of(const Vocabulary& vocabulary);

/// The byte that a piece such as <0x0A> stands for.
std::optional<char> byte_named(std::string_view piece);

}  // namespace heddle
