#include "launch/commands/decoding.hpp"

#include <fmt/ranges.h>
#include <unistd.h>

#include <cstring>
#include <iostream>
#include <sstream>

#include "launch/commands/open_together.hpp"
#include "launch/settings/machine.hpp"
#include "parallel/core/threads.hpp"
#include "parallel/groups/cores.hpp"

namespace heddle {

namespace {

Backend start_backend(const DecodingOptions& options, const World& world) {
  const Cores cores = survey_cores(world.host());
  start_threads(options.threads.value_or(cores.threads));
  Backend backend = open_backend(options.device, world.everyone());
  warn_of_idle_cores(world, cores, backend);
  return backend;
}

}  // namespace

void DecodingOptions::parse(CommandLine& line, Arguments arguments, int ranks) {
  constexpr Between rank_counts{1, 1 << 20};
  std::optional<int> data;
  line.positional("MODEL", into(model));
  line.option("output", "FILE", "where the results go (standard output)", into(output));
  line.option("encoding", "NAME", "of the text that is read (utf-8)", into(encoding));
  line.option("batch-tokens", "N", fmt::format("tokens in a batch ({})", batch_tokens),
              into(batch_tokens, Between<int64_t>{1, 1 << 20}));
  line.option("precision", "fp32|bf16|auto", "auto: bf16 where the hardware has it (fp32)",
              into(precision, OrAuto{precisions()}));
  line.option("device", "cpu|cuda|auto", "auto: a GPU if there is one (auto)",
              into(device, OrAuto{device_kinds()}));
  line.option("threads", "N|auto", "in each rank; auto: its share of the cores (auto)",
              into(threads, OrAuto{thread_counts}));
  line.option("parallel.tensor", "N", "ranks that share one copy of the model (1)",
              into(layout.tensor, rank_counts));
  line.option("parallel.data", "N|auto", "copies that share the sentences; auto: the ranks left over (auto)",
              into(data, OrAuto{rank_counts}));
  line.option("parallel.timeout", "SECONDS",
              fmt::format("end the job if a rank does not answer for so long; 0: never ({:g})", timeout),
              into(timeout, timeouts));
  line.parse(arguments);

  layout = filling(ranks, {data.value_or(1), 1, layout.tensor}, !data);
}

Decoder::Decoder(const DecodingOptions& options, const World& world)
    : backend(start_backend(options, world)),
      model(open_together(options.model, world), world, options.layout, backend,
            options.precision.value_or(backend.kernels->preferences().precision)) {
  world.set_task("decoding");
}

std::vector<std::string> next_window(const World& world, const std::function<bool(std::string&)>& next) {
  std::string lines;
  world.with_user([&] {
    std::string line;
    for (size_t count = 0; count < window_lines && next(line); ++count) lines += line + '\n';
  });
  std::istringstream text(world.from_leader([&] { return std::move(lines); }));
  std::vector<std::string> window;
  for (std::string line; std::getline(text, line);) window.push_back(line);
  return window;
}

Results::Results(fs::path path, std::span<const fs::path> inputs) : path_(std::move(path)) {
  if (path_ == "-") return;
  if (access((fs::exists(path_) ? path_ : fs::absolute(path_).parent_path()).c_str(), W_OK) != 0) {
    throw refusal();
  }
  if (!fs::is_regular_file(path_)) return;
  const auto is_output = [&](const fs::path& input) {
    std::error_code absent;
    return fs::equivalent(path_, input == "-" ? "/dev/stdin" : input, absent);
  };
  if (is_hdf5(path_) || std::ranges::any_of(inputs, is_output)) {
    throw InputError("--output {} would overwrite an input or a model", path_.string());
  }
}

InputError Results::refusal() const {
  return InputError("--output {}: {}", path_.string(), std::strerror(errno));
}

void Results::write(const std::string& lines) {
  if (path_ != "-" && !file_.is_open()) {
    file_.open(path_, std::ios::binary);
    if (!file_) throw refusal();
  }
  std::ostream& stream = path_ == "-" ? std::cout : file_;
  if (!(stream << lines << std::flush)) {
    throw Error("cannot write {}: {}", path_ == "-" ? "standard output" : path_.string(),
                std::strerror(errno));
  }
}

}  // namespace heddle
