#include "io/data/dataset.hpp"
#include "launch/commands/commands.hpp"
#include "launch/commands/prepare_options.hpp"
#include "launch/outputs/output_path.hpp"
#include "model/core/config.hpp"
#include "model/families/published_model.hpp"
#include "parallel/core/threads.hpp"
#include "parallel/mesh/cpu_affinity.hpp"

namespace heddle {

namespace {

/// A name goes into the names of files and metrics.
void check_set_name(const std::string& name) {
  constexpr size_t longest = 64;
  constexpr std::string_view letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_";
  if (name.empty() || name.size() > longest || name.find_first_not_of(letters) != std::string::npos) {
    throw InputError("--valid-set NAME SRC TGT: '{}' is no name; use up to {} of A-Z, a-z, 0-9, - and _",
                     name, longest);
  }
  if (name == main_validation) {
    throw InputError("--valid-set: '{}' is the name of the first validation set; choose another", name);
  }
}

/// Of a file that is named as both sides. A pipe cannot be read as two texts.
bool holds_a_table(const fs::path& path, const std::string& encoding) {
  return is_named_as_a_table(path) || !fs::is_regular_file(path) || TableFile(path, encoding).is_table();
}

std::map<std::string, TextFiles> validation_texts(const PrepareOptions& options) {
  std::map<std::string, TextFiles> texts;
  if (!options.valid_source.empty()) {
    texts[main_validation] = options.text({options.valid_source}, {options.valid_target});
  }
  for (const std::string& alone : {options.valid_table, options.valid_text, options.valid_labelled}) {
    if (!alone.empty()) texts[main_validation] = options.text({alone}, {});
  }
  for (std::span words(options.valid_sets); !words.empty(); words = words.subspan(3)) {
    if (words.size() < 3) throw InputError("--valid-set takes three values: NAME SRC TGT");
    check_set_name(words[0]);
    const bool is_table = words[1] == words[2] && holds_a_table(words[1], options.encoding);
    if (!is_table && !options.train_labelled.empty())
      throw InputError("--valid-set: labelled texts are one table; name it twice");
    if (!texts.emplace(words[0], options.text({words[1]}, std::vector(is_table ? 0 : 1, words[2]))).second) {
      throw InputError("--valid-set: the name '{}' is given twice", words[0]);
    }
  }
  return texts;
}

/// Gives the settings of the model that it comes from, if it does.
std::optional<ModelConfig> take_vocabulary(const fs::path& path, Preparation& preparation) {
  constexpr int64_t largest_file = int64_t{1} << 28;
  if (path.empty()) return std::nullopt;
  if (Dataset::is_at(path)) {
    preparation.vocabulary = Dataset(path).vocabulary();
  } else if (fs::is_directory(path) || is_hdf5(path)) {
    const StoredModel model = open_any_model(path);
    preparation.vocabulary.emplace(model.header().vocabulary, path);
    return config_from_json_text(model.header().settings, path);
  } else {
    preparation.vocabulary.emplace(read_file(path, largest_file), path);
  }
  return std::nullopt;
}

/// The limits that are not given follow the model. One of heddle's own only lowers them, since it may go on
/// to learn longer texts unless its positions are learned.
void set_limits(PrepareOptions& options, const std::optional<ModelConfig>& model) {
  // Attention's cost grows with the square of the context, and rotary positions allow a very long one.
  constexpr int64_t longest_by_default = 2048;
  Preparation& preparation = options.preparation;
  int64_t& max_length = preparation.cleaning.max_length;
  const bool is_imported = preparation.vocabulary && preparation.vocabulary->is_imported();
  const bool is_learned = model && model->positions == Positions::learned;
  if (model && (is_imported || is_learned)) {
    const int64_t positions =
        is_learned ? model->max_positions : std::min(model->max_positions, longest_by_default);
    preparation.context = is_imported ? positions : std::min(preparation.context, positions);
    if (is_imported) max_length = positions;
    if (!options.max_length || (is_imported && is_learned)) preparation.positions = positions;
  }
  preparation.for_decoder = model && model->kind == ModelKind::decoder;
  if (!options.train_labelled.empty()) max_length = preparation.context;
  max_length = options.max_length.value_or(max_length);
  preparation.context = options.context.value_or(preparation.context);
}

void report(const PrepareOptions& options) {
  const Dataset dataset(options.out);
  const Totals& training = dataset.training_totals();
  if (!dataset.is_parallel()) {
    note("{}: {} training texts ({} tokens, the longest {}), {} validation texts, a vocabulary of {}{}",
         options.out.string(), training.pairs, training.target_tokens, training.longest_target,
         dataset.validation_totals().pairs, dataset.vocabulary().size(),
         dataset.is_text() && dataset.vocabulary().keeps_layout() ? " that keeps layout" : "");
  } else {
    note("{}: {} training pairs ({} source and {} target tokens), {} validation pairs, a vocabulary of {}",
         options.out.string(), training.pairs, training.source_tokens, training.target_tokens,
         dataset.validation_totals().pairs, dataset.vocabulary().size());
  }
  for (const std::string& name : dataset.validation_names()) {
    if (name != main_validation)
      note("validation set {}: {} {}", name, dataset.validation_totals(name).pairs,
           dataset.is_parallel() ? "pairs" : "texts");
  }
}

}  // namespace

int prepare_command(Arguments arguments) {
  PrepareOptions options = read_prepare_options(arguments);
  check_output_path("--out", options.out, OutputKind::stored);
  Preparation& preparation = options.preparation;
  set_limits(options, take_vocabulary(options.vocabulary, preparation));

  start_threads(options.threads.value_or(survey_cores({}).threads));
  prepare_dataset(options.training(), validation_texts(options), preparation, options.out);
  report(options);
  return exit_status::done;
}

}  // namespace heddle
