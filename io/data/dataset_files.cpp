#include "io/data/dataset_files.hpp"

#include <nlohmann/json.hpp>

#include "io/storage/hdf5.hpp"

namespace heddle {

void to_json(nlohmann::json& json, const Totals& totals) {
  json = {{"pairs", totals.pairs},
          {"source_tokens", totals.source_tokens},
          {"target_tokens", totals.target_tokens},
          {"longest_source", totals.longest_source},
          {"longest_target", totals.longest_target}};
  if (totals.longest_pair < totals.longest_source + totals.longest_target)
    json["longest_pair"] = totals.longest_pair;
}

void from_json(const nlohmann::json& json, Totals& totals) {
  totals = {json.at("pairs"), json.at("source_tokens"), json.at("target_tokens"), json.at("longest_source"),
            json.at("longest_target")};
  totals.longest_pair = json.value("longest_pair", totals.longest_source + totals.longest_target);
}

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(OffsetIndex, rows, sources, targets, key)

void to_json(nlohmann::json& json, const DataShard& shard) {
  json = {{"stamp", shard.digest}, {"pairs", shard.pairs}};
  if (shard.offset_index) json["directory"] = *shard.offset_index;
}

void from_json(const nlohmann::json& json, DataShard& shard) {
  shard = {json.at("stamp"), json.at("pairs")};
  if (json.contains("directory")) shard.offset_index = json.at("directory").get<OffsetIndex>();
}

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Split, totals, shards)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(DatasetIndex, fingerprint, vocabulary, training, validation)

namespace {

constexpr Format index_format{"dataset index", 1, Format::Checksums::whole_file};
constexpr Format shard_format{"dataset shard", 1, Format::Checksums::per_chunk};
/// An offset index needs arrays that are not cut into chunks.
constexpr Format unchunked_shard_format{shard_format.kind, shard_format.version, Format::Checksums::external};

/// Version 2 has text with layout. It is written only for such text, and both versions are read.
constexpr Format with_layout(Format format) { return {format.kind, 2, format.checksums}; }

/// Version 3 has labels or an imported vocabulary, and is likewise written only for those.
constexpr Format newest_index_format{index_format.kind, 3, index_format.checksums};

constexpr const char* extra_validation_key = "further_validation";
constexpr const char* text_key = "text";
constexpr const char* prefix_key = "prefix";
constexpr const char* labels_key = "labels";
constexpr const char* second_texts_key = "second_texts";

fs::path shard_path(const fs::path& folder, std::string_view name, size_t number) {
  return folder / fmt::format("{}-{:05}.h5", name, number);
}

void write_side(Hdf5Writer& file, const std::string& side, const Sentences& sentences) {
  file.write<int32_t>(side + "/tokens", sentences.tokens);
  file.write<int64_t>(side + "/offsets", sentences.offsets);
}

Sentences read_side(const Hdf5Reader& file, const std::string& side) {
  return {file.read<std::vector<int32_t>>(side + "/tokens"),
          file.read<std::vector<int64_t>>(side + "/offsets")};
}

/// Whether the offsets cut the tokens into sentences that each have a valid last token.
bool has_valid_offsets(const Sentences& sentences, const std::function<bool(int32_t)>& may_be_last) {
  const auto& [tokens, offsets, longest] = sentences;
  return !offsets.empty() && offsets.front() == 0 && offsets.back() == std::ssize(tokens) &&
         std::ranges::adjacent_find(offsets, std::greater_equal()) == offsets.end() &&
         std::all_of(offsets.begin() + 1, offsets.end(),
                     [&](int64_t end) { return may_be_last(sentences.tokens[end - 1]); });
}

bool has_line_ends(const TextPair& pair) {
  return pair.source.find('\n') != std::string::npos || pair.target.find('\n') != std::string::npos;
}

/// Each text ends in LF. Where texts hold line ends too, offsets tell which is which.
void write_text(Hdf5Writer& file, const std::string& side, std::span<const TextPair> text,
                std::string TextPair::*member, bool with_offsets) {
  std::string lines;
  std::vector<int64_t> offsets{0};
  for (const TextPair& pair : text) offsets.push_back(std::ssize(lines.append(pair.*member).append(1, '\n')));
  file.write<char>(side + "/text", lines);
  if (with_offsets) file.write<int64_t>(side + "/text_offsets", offsets);
}

std::vector<std::string> read_text_of(const Hdf5Reader& file, const std::string& side) {
  const auto lines = file.read<std::string>(side + "/text");
  std::vector<std::string> texts;
  const auto offsets = file.number("format_version") > 1
                           ? file.read<std::vector<int64_t>>(side + "/text_offsets")
                           : std::vector<int64_t>();
  for (size_t begin = 0; begin < lines.size(); begin += texts.back().size() + 1) {
    const size_t end = offsets.empty() ? lines.find('\n', begin) : offsets.at(texts.size() + 1) - 1;
    texts.push_back(lines.substr(begin, end - begin));
  }
  return texts;
}

}  // namespace

void Split::add_shard(const fs::path& folder, std::string_view name, const Corpus& pairs,
                      std::span<const TextPair> text) {
  const fs::path path = shard_path(folder, name, shards.size());
  const bool has_lines = std::ranges::any_of(text, has_line_ends);
  Hdf5Writer file(path, has_lines ? with_layout(shard_format) : shard_format);
  write_side(file, "source", pairs.sources());
  write_side(file, "target", pairs.targets());
  if (!text.empty()) {
    write_text(file, "source", text, &TextPair::source, has_lines);
    write_text(file, "target", text, &TextPair::target, has_lines);
  }
  file.close();

  shards.push_back({FileDigest::of(path), pairs.size()});
  totals.add(pairs.totals());
}

void Split::add_indexed_shard(const fs::path& folder, std::string_view name, const Corpus& pairs) {
  const fs::path path = shard_path(folder, name, shards.size());
  const uint64_t key = OffsetIndex::key_of(pairs);
  Hdf5Writer file(path, unchunked_shard_format);
  write_side(file, "source", pairs.sources());
  write_side(file, "target", pairs.targets());
  file.write<int64_t>(whole("directory", {pairs.size() + 1, OffsetIndex::columns}),
                      OffsetIndex::rows_of(pairs, key));
  file.close();

  const Hdf5Reader written(path, unchunked_shard_format);
  shards.push_back({FileDigest::of(path), pairs.size(),
                    OffsetIndex{written.address("directory"), written.address("source/tokens"),
                                written.address("target/tokens"), key}});
  totals.add(pairs.totals());
}

void read_pairs(const fs::path& shard, const Vocabulary& vocabulary, Corpus& corpus, int64_t classes) {
  const Hdf5Reader file(shard, with_layout(shard_format));
  const Sentences sources = read_side(file, "source");
  const Sentences targets = read_side(file, "target");
  for (const Sentences* side : {&sources, &targets}) {
    const bool has_classes = classes > 0 && side == &sources;
    const Range ids{0, has_classes ? classes : vocabulary.size()};
    const auto may_be_last = [&](int32_t id) {
      return has_classes || id == vocabulary.eos() || id == vocabulary.source_specials().after.back() ||
             id == vocabulary.target_specials().after.back();
    };
    const auto outside = std::ranges::find_if(side->tokens, [ids](int32_t id) { return !ids.contains(id); });
    if (outside != side->tokens.end()) {
      throw InputError("{} holds the id {}, but the vocabulary has {} pieces", shard.string(), *outside,
                       ids.size());
    }
    if (!has_valid_offsets(*side, may_be_last) || sources.size() != targets.size()) {
      throw InputError("{} is damaged: its offsets do not mark pairs that end in EOS", shard.string());
    }
  }
  for (int64_t i = 0; i < sources.size(); ++i) corpus.add(sources[i], targets[i]);
}

void read_text(const fs::path& shard, std::vector<TextPair>& text) {
  const Hdf5Reader file(shard, with_layout(shard_format));
  std::vector<std::string> sources = read_text_of(file, "source");
  std::vector<std::string> targets = read_text_of(file, "target");
  for (size_t i = 0; i < std::min(sources.size(), targets.size()); ++i)
    text.push_back({std::move(sources[i]), std::move(targets[i])});
}

void DatasetIndex::write(const fs::path& folder) const {
  nlohmann::json contents = *this;
  if (!extra_validation.empty()) contents[extra_validation_key] = extra_validation;
  if (is_text) contents[text_key] = true;
  if (!prefix.empty()) contents[prefix_key] = prefix;
  if (!labels.empty()) contents[labels_key] = labels;
  if (has_second_texts) contents[second_texts_key] = true;
  Hdf5Writer index(folder / file, !labels.empty() || has_imported_vocabulary ? newest_index_format
                                  : keeps_layout                             ? with_layout(index_format)
                                                                             : index_format);
  index.set("contents", contents.dump());
  index.close();
}

DatasetIndex DatasetIndex::read(const fs::path& folder) {
  return Hdf5Reader(folder / file, newest_index_format).parse("contents", [](const std::string& text) {
    const auto contents = nlohmann::json::parse(text);
    auto index = contents.get<DatasetIndex>();
    if (contents.contains(extra_validation_key))
      contents.at(extra_validation_key).get_to(index.extra_validation);
    index.is_text = contents.value(text_key, false);
    index.prefix = contents.value(prefix_key, "");
    index.labels = contents.value(labels_key, std::vector<std::string>());
    index.has_second_texts = contents.value(second_texts_key, false);
    return index;
  });
}

std::vector<FileDigest> DatasetIndex::files() const {
  std::vector<FileDigest> digests{vocabulary};
  const auto add = [&](const Split& split) {
    for (const DataShard& shard : split.shards) digests.push_back(shard.digest);
  };
  add(training);
  add(validation);
  for (const auto& [name, split] : extra_validation) add(split);
  return digests;
}

}  // namespace heddle
