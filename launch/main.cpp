/// Picks the command, and turns how it ended into one message and an exit status.
#include <fmt/ranges.h>
#include <unistd.h>

#include <csignal>
#include <cstring>
#include <iostream>
#include <set>

#include "launch/commands/commands.hpp"
#include "launch/options/hints.hpp"
#include "launch/version/version.hpp"
#include "parallel/mesh/world.hpp"

namespace heddle {

namespace {

struct Command {
  std::string name;
  std::string summary;
  std::function<int(Arguments, const World&)> run;
  bool same_on_all_ranks = false;  ///< whether every rank must be given the same words
};

/// Under mpirun, a command that is not parallel is done by the first of the ranks that were given it.
auto once(int (*command)(Arguments)) {
  return [command](Arguments arguments, const World& world) {
    const std::string own = fmt::format("{}", arguments);
    const bool all_alike = !find_disagreement(world.everyone(), own);
    const std::vector<std::string> all = all_alike ? std::vector{own} : world.everyone().all_gather(own);
    const bool first = std::ranges::find(all, own) - all.begin() == world.everyone().rank();
    return first ? command(arguments) : exit_status::done;
  };
}

std::vector<Command> commands() {
  return {
      {"prepare", "learn a vocabulary, and turn pairs of sentences or plain text into a dataset",
       once(prepare_command)},
      {"train", "train a model, or resume its training", train_command},
      {"sweep", "train a grid or a file of variants, and list their results", sweep_command, true},
      {"report", "plot runs or a sweep as one HTML page", report_command, true},
      {"fit", "fit a scaling law to a sweep, and say which run to make next", fit_command, true},
      {"plan", "rank the layouts of a model on a cluster, with their memory and time", plan_command, true},
      {"submit", "queue a Slurm job that trains or sweeps until it is done, or uses a model", submit_command,
       true},
      {"attempt", "make one attempt of a submitted job; its batch script calls this", once(attempt_command)},
      {"translate", "translate lines of text", translate_command, true},
      {"generate", "continue lines of text, as GPT does", generate_command, true},
      {"fill", "rank the tokens that could stand for a mask, as BERT does", fill_command, true},
      {"embed", "write a vector for each line of text", embed_command, true},
      {"classify", "print the likeliest label of each line of text", classify_command, true},
      {"score", "print how likely a model finds given translations or texts", score_command, true},
      {"tokenize", "print the ids of the tokens that a model reads", once(tokenize_command)},
      {"bleu", "score translations against references, as sacreBLEU does", once(bleu_command)},
      {"average", "write the mean of several checkpoints", once(average_command)},
      {"export", "write a model for Hugging Face's transformers and CTranslate2", once(export_command)},
      {"import", "store a model of transformers as a model.h5", once(import_command)},
      {"doctor", "check the ranks of a job, their links and a folder", doctor_command, true},
      {"inspect", "describe a dataset, a model, a checkpoint or a run", once(inspect_command)},
  };
}

std::string overview() {
  std::string text =
      "Usage: heddle COMMAND [OPTION]...\n\nTrains the Transformer of \"Attention Is All You "
      "Need\".\n\nCommands:\n";
  for (const Command& command : commands()) {
    text += fmt::format("  {:<11}{}\n", command.name, command.summary);
  }
  return text +
         "\nEach has its own --help. heddle --version tells what this one was built from.\n\nExample:\n"
         "  heddle prepare --train-src train.en --train-tgt train.de --vocab-size 10000 --out data\n"
         "  mpirun -np 2 --bind-to none heddle train --config tiny --data data --out run\n"
         "  heddle translate run < test.en > test.out.de\n";
}

/// `mpirun A : B` gives the ranks different words, and some would then wait for the others for ever.
void refuse_mixed_commands(Arguments arguments, const World& world) {
  const std::string own = fmt::format("{}", fmt::join(arguments, " "));
  const auto other = find_disagreement(world.everyone(), own);
  if (!other) return;
  const std::vector<std::string> all = world.everyone().all_gather(own);
  for (const Command& command : commands()) {
    const auto is_given = [&](const std::string& words) { return words.starts_with(command.name); };
    if (!command.same_on_all_ranks || std::ranges::none_of(all, is_given)) continue;
    throw SharedError(fmt::format("all ranks share one {}, but rank 0 was given '{}' and rank {} '{}'; start "
                                  "each with its own mpirun",
                                  command.name, all.front(), other->rank, other->of_that_rank),
                      true);
  }
}

Command command_named(const std::string& name) {
  std::vector<std::string> names;
  for (const Command& command : commands()) {
    if (command.name == name) return command;
    names.push_back(command.name);
  }
  throw SharedError(
      fmt::format("unknown command '{}'; {}", name, hint_for(name, names).value_or("see heddle --help")),
      true);
}

int print_once(const std::string& text, const World& world) {
  if (world.leads()) std::cout << text;
  return exit_status::done;
}

int help_command(Arguments arguments, const World& world) {
  using Format = std::string (*)(const Manual&);
  const OneOf<Format> formats{
      {{"markdown", markdown_of}, {"man", man_page_of}, {"bash", bash_completion_of}}};
  const std::array<std::string, 1> for_help{"--help"};
  Format format = nullptr;
  std::string name;
  CommandLine line("heddle help [COMMAND | --format FORMAT]", "Describes a command, or all of them.",
                   "source <(heddle help --format bash)");
  line.positional("COMMAND", into(name), CommandLine::Times::optional);
  line.option("format", formats.placeholder(), "the reference of all options, the man page, or completion",
              into(format, formats));
  line.parse(arguments);
  if (!name.empty()) return command_named(name).run(for_help, world);
  if (format == nullptr) return print_once(overview(), world);

  Manual manual{release()};
  for (const Command& command : commands()) {
    try {
      command.run(for_help, world);
    } catch (const HelpRequested& request) {
      manual.commands.push_back({command.name, command.summary, request.help});
    }
  }
  return print_once(format(manual), world);
}

int dispatch(Arguments arguments, const World& world) {
  refuse_mixed_commands(arguments, world);
  if (arguments.empty()) throw SharedError("a command is needed\n\n" + overview(), true);
  const std::string& name = arguments.front();
  if (name == "--help" || name == "-h") return print_once(overview(), world);
  if (name == "--version") return print_once(version_text(), world);
  return name == "help" ? help_command(arguments.subspan(1), world)
                        : command_named(name).run(arguments.subspan(1), world);
}

int status_of(const std::exception& error) {
  return dynamic_cast<const InputError*>(&error) != nullptr ? exit_status::bad_input : exit_status::failed;
}

bool needs_no_other_task(Arguments arguments) {
  const std::set<std::string> alone{"help", "--version", "submit", "attempt", "inspect"};
  return arguments.empty() || alone.contains(arguments.front()) ||
         std::ranges::count(arguments, "--help") > 0 || std::ranges::count(arguments, "-h") > 0;
}

int run(Arguments arguments) {
  std::optional<Launch> launch = find_launch();
  // A shell that srun has started passes its variables on, and the other tasks will never start MPI.
  if (launch && launch->by == Launch::By::srun && needs_no_other_task(arguments)) {
    if (launch->rank > 0) return exit_status::done;
    launch.reset();
  }
  const World world(2 * World::default_timeout, launch);
  try {
    const int status = dispatch(arguments, world);
    // NFS reports a full quota when any descriptor of the file is closed.
    const bool is_written = std::cout.flush() && (close(dup(STDOUT_FILENO)) == 0 || errno == EBADF);
    if (!is_written) throw Error("cannot write standard output: {}", std::strerror(errno));
    return status;
  } catch (const HelpRequested& request) {
    return print_once(help_text(request.help), world);
  } catch (const SharedError& error) {
    if (world.leads()) note("heddle: {}", error.what());
    return error.bad_input() ? exit_status::bad_input : exit_status::failed;
  } catch (const std::exception& error) {
    world.fail(cause_of(error), status_of(error));
    return status_of(error);
  }
}

}  // namespace

}  // namespace heddle

int main(int count, char** words) {
  // A write past a limit on file sizes then fails as on a full disk, and can be reported.
  (void)std::signal(SIGXFSZ, SIG_IGN);
  try {
    return heddle::run(std::vector<std::string>(words + 1, words + count));
  } catch (const std::exception& error) {
    heddle::note("heddle: {}", heddle::cause_of(error));
    return heddle::status_of(error);
  }
}
