#include "io/text/line_reader.hpp"
#include "launch/commands/results.hpp"
#include "launch/commands/submit.hpp"

namespace heddle {

std::optional<Order> translation_order(const Submission& submission, const World& world) {
  const auto [options, input] = read_translation(submission.arguments, submission.slurm.ranks());
  if (input == "-" || options.output == "-" || fs::is_other(input)) {
    throw InputError(
        "a job has no standard streams or pipes; give translate an --input and an --output file");
  }
  const Results writable(options.output, std::array{input});
  LineReader reader(input, options.encoding);
  for (std::string line; reader.next(line);) {
  }
  for (const StoredModel& model : open_models(options, world)) {
    const ModelConfig config = config_from_json_text(model.header().settings, model.path().string());
    if (const auto flaw = too_many_shards(config, options.layout.tensor)) throw InputError("{}", *flaw);
  }

  std::vector<Argument> for_the_job = paired(submission.arguments);
  for (auto& [flag, value] : for_the_job) {
    // What follows a flag that takes no value is a model.
    const std::set<std::string> before_paths{"",         "--input", "--output", "--attention",
                                             "--resume", "--sample"};
    if (before_paths.contains(flag) && !value.empty()) value = whole_path(value);
  }
  const fs::path output = whole_path(options.output);
  return Order{{.name = "heddle-" + output.filename().string(),
                .slurm = submission.slurm,
                .folder = submission.folder_in(output.string() + ".slurm"),
                .arguments = words_of("translate", for_the_job)}};
}

}  // namespace heddle
