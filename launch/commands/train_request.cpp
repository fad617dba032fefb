#include "launch/commands/train_request.hpp"

namespace heddle {

TrainRequest read_train_request(Arguments arguments) {
  using Times = CommandLine::Times;
  TrainRequest request;
  CommandLine line(
      "heddle train [--config NAME|FILE]... --data DATA --out RUN [--section.key VALUE]...",
      "Trains a model, in one process or under mpirun. The same command again resumes, on any layout.\n"
      "Every key of a config file is a flag too. Flags win over files, and later files over earlier ones.",
      "mpirun -np 4 heddle train --config base --data data --out run --parallel.tensor 2 --parallel.pipeline "
      "2");
  line.option("data", "DATA", "a dataset from heddle prepare; repeat it to mix several", into(request.data),
              Times::at_least_once);
  line.option("out", "RUN", "the run's folder", into(request.out), Times::required);
  line.option("init", "MODEL", "fine-tune: begin with this model's shape and weights", into(request.init));
  line.option("from", "CHECKPOINT", "branch: begin where another run's checkpoint stands",
              into(request.from));
  line.option("skip-batches", "N", "with --from, leave out the next so many batches",
              into(request.skip_batches, Between<int64_t>{0, 1'000'000'000}));
  line.flag("allow-changes", "resume even with settings that change the result", request.allow_changes);
  const std::string in_the_run = "RUN/trace.json";
  line.option_or_flag("trace", "FILE", in_the_run,
                      fmt::format("write a timeline of all ranks for Perfetto ({})", in_the_run),
                      into(request.trace.file));
  line.option("trace-steps", "N",
              fmt::format("steps in that timeline, from this job's first ({})", request.trace.steps),
              into(request.trace.steps, Between<int64_t>{1, 100'000}));
  request.choices = parse_with_settings(line, arguments);
  if (!request.init.empty() && !request.from.empty()) throw InputError("give either --init or --from");
  if (request.skip_batches > 0 && request.from.empty()) throw InputError("--skip-batches needs --from");
  if (request.trace.file == in_the_run) request.trace.file = request.out / request.trace.file.filename();
  return request;
}

}  // namespace heddle
