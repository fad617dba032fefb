/// heddle tokenize, which prints the ids that a model reads.
#include <fmt/ranges.h>

#include <limits>
#include <optional>

#include "io/data/labels.hpp"
#include "io/data/pair_table.hpp"
#include "launch/commands/commands.hpp"
#include "launch/commands/line_processor.hpp"
#include "model/families/published_model.hpp"
#include "model/inference/source_prefix.hpp"

namespace heddle {

namespace {

struct TokenizeRequest {
  fs::path model;
  fs::path input = "-";
  fs::path output = "-";
  std::string encoding = "utf-8";
  std::optional<std::string> prefix;
  std::optional<bool> pairs;
  bool target = false;
  bool json = false;
};

TokenizeRequest read_tokenize_request(Arguments arguments) {
  TokenizeRequest request;
  CommandLine line(
      "heddle tokenize MODEL [--input FILE] [--output FILE]",
      "Prints the ids that the model reads for each line, special ones included, with spaces between\n"
      "them. A line is a source or, for a decoder-only model, a prompt. No weights are loaded.",
      "echo 'A dog runs on the beach.' | heddle tokenize run");
  line.positional("MODEL", into(request.model), CommandLine::Times::required);
  line.option("input", "FILE", "the text (standard input)", into(request.input));
  line.option("output", "FILE", "where the results go (standard output)", into(request.output));
  line.option("encoding", "NAME", "of the text that is read (utf-8)", into(request.encoding));
  line.flag("jsonl", "each line is JSON, whose text may hold line ends (if the file is named so)",
            request.json);
  line.flag("target", "print the ids that the model would have to write, as score counts them",
            request.target);
  line.option(
      "pairs", Switch::placeholder(),
      "whether a line's first tab separates two texts (if heddle trained the model to classify pairs)",
      into(request.pairs, Switch{}));
  add_prefix_options(line, request.prefix);
  line.parse(arguments);
  if (request.target && request.pairs.value_or(false))
    throw InputError("--target takes one text, so leave out --pairs");
  request.json |= is_named_as_json(request.input);
  return request;
}

/// A zero vector has no id, so EOS stands for it, as in an export.
std::vector<int32_t> prompt_ids(std::span<const int32_t> text, const Vocabulary& vocabulary,
                                const ModelConfig& config) {
  std::vector<int32_t> ids(text.begin(), text.end());
  if (vocabulary.starts_prompts())
    ids.insert(ids.begin(),
               config.start_token < 0 ? vocabulary.eos() : static_cast<int32_t>(config.start_token));
  return ids;
}

/// As a classifier reads them, but never truncated.
std::vector<int32_t> pair_ids(std::string_view first, std::string_view second, const Vocabulary& vocabulary,
                              const ModelConfig& config) {
  const std::vector<int32_t> ids = join_texts(vocabulary.encode(first), vocabulary.encode(second), vocabulary,
                                              std::numeric_limits<int64_t>::max(), /*for_decoder=*/false)
                                       .ids;
  return config.kind == ModelKind::decoder
             ? prompt_ids(vocabulary.source_specials().inside(ids), vocabulary, config)
             : ids;
}

/// Only a run or a checkpoint has its weights verified, which tells whether it is whole.
StoredModel open_for_its_header(const fs::path& path) {
  return is_hugging_face_folder(path) || fs::is_regular_file(path) ? open_stored(path) : open_any_model(path);
}

}  // namespace

int tokenize_command(Arguments arguments) {
  const TokenizeRequest request = read_tokenize_request(arguments);
  ResultWriter results(request.output, std::array{request.input});
  LineReader reader(request.input, request.encoding);
  const StoredModel model = open_for_its_header(request.model);
  const ModelHeader& header = model.header();
  const std::string origin = request.model;
  const ModelConfig config = config_from_json_text(header.settings, origin);
  const Vocabulary vocabulary(header.vocabulary, origin);
  const bool reads_sources = config.has_source() && !request.target;
  if (!reads_sources && !request.prefix.value_or("").empty())
    throw InputError("--prefix goes only before the source of a model that translates");
  const std::optional<TrainingDataStats> trained_on = data_stats_from(header.trained_on, origin);
  const TaskPrefix prefix(vocabulary, reads_sources ? trained_on : std::nullopt, request.prefix);
  const bool has_pairs =
      !request.target && request.pairs.value_or(config.head == HeadKind::classifier && trained_on &&
                                                trained_on->has_second_texts.value_or(false));
  const auto ids_of = [&](const std::string& text) {
    if (const size_t tab = text.find('\t'); has_pairs && tab != std::string::npos)
      return pair_ids(text.substr(0, tab), text.substr(tab + 1), vocabulary, config);
    if (reads_sources)
      return vocabulary.source_specials().around(prefix.apply(text, reader.line_number()).tokens);
    if (!request.target && config.decodes(Side::target))
      return prompt_ids(vocabulary.encode(text), vocabulary, config);
    return vocabulary.target_specials().around(vocabulary.encode_target(text));
  };

  constexpr size_t most_waiting = 1 << 16;
  std::string waiting;
  for (std::string line; reader.next(line);) {
    waiting += fmt::format(
        "{}\n", fmt::join(ids_of(request.json ? text_in_json(line, reader.line_number()) : line), " "));
    if (waiting.size() > most_waiting || !reader.ready_by(std::chrono::steady_clock::now()))
      results.write(std::exchange(waiting, {}));
  }
  results.write(waiting);
  results.finish();
  return exit_status::done;
}

}  // namespace heddle
