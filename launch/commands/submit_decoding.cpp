#include "io/text/line_reader.hpp"
#include "launch/commands/result_writer.hpp"
#include "launch/commands/submit.hpp"

namespace heddle {

Order decoding_order(const InferenceOptions& options, const Submission& submission, const World& world) {
  const fs::path& input = options.input;
  if (input == "-" || options.output == "-" || fs::is_other(input)) {
    throw InputError("a job has no standard streams or pipes; give {} an --input and an --output file",
                     options.command());
  }
  const ResultWriter writable(options.output, std::array{input});
  LineReader reader(input, options.encoding);
  for (std::string line; reader.next(line);) {
  }
  open_models(options.models, options.load.needed, options.load.layout.tensor, world);

  std::vector<Argument> for_the_job = paired(submission.arguments);
  for (auto& [flag, value] : for_the_job) {
    if (options.flags_before_paths.contains(flag) && !value.empty()) value = whole_path(value);
  }
  const fs::path output = whole_path(options.output);
  return Order{{.name = "heddle-" + output.filename().string(),
                .slurm = submission.slurm,
                .folder = submission.folder_in(output.string() + ".slurm"),
                .arguments = words_of(options.command(), for_the_job)}};
}

}  // namespace heddle
