#include "launch/train/request.hpp"

#include "io/runs/run_folder.hpp"
#include "launch/settings/config_file.hpp"

namespace heddle {

namespace {

/// Without --data, the command means the run that is there, even one that has yet to save a checkpoint.
void complete_from_the_run(TrainRequest& request) {
  const RunFolder run(request.out);
  request.data = run.read_data_paths();
  if (request.data.empty())
    throw InputError("--data is required, since {} is no run that has recorded its data",
                     request.out.string());
  if (run.steps().empty())
    request.settings = {
        over(request.settings.for_an_earlier_run(), read_config(run.config_file()).requested())};
}

}  // namespace

FilesAndFlags TrainRequest::parse(CommandLine& line, Arguments arguments, CommandLine::Times times_data) {
  line.option("data", "DATA", "a dataset from heddle prepare; repeat it to mix several", into(data),
              times_data);
  line.option("init", "MODEL",
              "fine-tune: begin with this model's shape and weights, by default as --config fine-tune",
              into(init));
  line.option("from", "CHECKPOINT", "branch: continue another run's checkpoint as a new run", into(from));
  line.option("skip-batches", "N", "with --from, skip this many batches",
              into(skip_batches, Between<int64_t>{0, 1'000'000'000}));
  line.flag("allow-changes", "resume even with settings that change the result", allow_changes);
  const std::string in_the_run = "RUN/trace.json";
  line.option_or_flag("trace", "FILE", in_the_run,
                      fmt::format("write a timeline of all ranks for Perfetto ({})", in_the_run),
                      into(trace.file));
  line.option("trace-steps", "N",
              fmt::format("steps in that timeline, from this job's first ({})", trace.steps),
              into(trace.steps, Between<int64_t>{1, 100'000}));
  line.flag("trace-kernels", "show each kernel call in that timeline", trace.kernels);
  FilesAndFlags given = parse_with_settings(line, arguments);
  if (!init.empty() && !from.empty()) throw InputError("give either --init or --from");
  if (skip_batches > 0 && from.empty()) throw InputError("--skip-batches needs --from");
  if (trace.file == in_the_run) trace.file = out / trace.file.filename();
  return given;
}

TrainRequest read_train_request(Arguments arguments) {
  TrainRequest request;
  CommandLine line(
      "heddle train [--config NAME|FILE]... --data DATA --out RUN [--section.key VALUE]...",
      "Trains a model, in one process or under mpirun. The same command again, or --out alone, resumes on "
      "any layout.\n"
      "Every key of a config file is a flag too. Flags win over files, and later files over earlier ones.",
      "mpirun -np 4 heddle train --config base --data data --out run --parallel.tensor 2 --parallel.pipeline "
      "2");
  line.option("out", "RUN", "the run's folder", into(request.out), CommandLine::Times::required);
  line.option("trunk", "RUN",
              "begin where this wsd run began to cool down, if that is the same as beginning afresh",
              into(request.trunks), CommandLine::Times::any);
  request.settings = request.parse(line, arguments, CommandLine::Times::any).merged();
  if (request.data.empty()) complete_from_the_run(request);
  return request;
}

}  // namespace heddle
