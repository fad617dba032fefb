/// The program's commands. Each takes the arguments after its name and returns the exit status.
#pragma once

#include "launch/options/command_line.hpp"
#include "launch/options/exit_status.hpp"

namespace heddle {

class World;

int prepare_command(Arguments arguments);
int train_command(Arguments arguments, const World& world);
int sweep_command(Arguments arguments, const World& world);
int plan_command(Arguments arguments, const World& world);
int translate_command(Arguments arguments, const World& world);
int generate_command(Arguments arguments, const World& world);
int fill_command(Arguments arguments, const World& world);
int classify_command(Arguments arguments, const World& world);
int embed_command(Arguments arguments, const World& world);
int score_command(Arguments arguments, const World& world);
int submit_command(Arguments arguments, const World& world);
int fit_command(Arguments arguments, const World& world);
int report_command(Arguments arguments, const World& world);
int doctor_command(Arguments arguments, const World& world);
int attempt_command(Arguments arguments);
int tokenize_command(Arguments arguments);
int bleu_command(Arguments arguments);
int inspect_command(Arguments arguments);
int average_command(Arguments arguments);
int export_command(Arguments arguments);
int import_command(Arguments arguments);

}  // namespace heddle
