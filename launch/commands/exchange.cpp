#include "model/exchange/exchange.hpp"

#include "io/runs/open_model.hpp"
#include "launch/commands/commands.hpp"
#include "launch/outputs/output_path.hpp"

namespace heddle {

int export_command(Arguments arguments) {
  fs::path model;
  fs::path out;
  bool force = false;
  bool known_format = true;
  const OneOf<bool> formats{{{"huggingface", true}}};
  CommandLine line(
      "heddle export MODEL --format huggingface --out DIR",
      "Writes a folder that transformers loads: a Marian model, which ct2-transformers-converter converts,\n"
      "or GPT-2 for the kind decoder and BERT for the kind encoder. MODEL is a model.h5, a checkpoint or a "
      "run.",
      "heddle export run --format huggingface --out exported");
  line.positional("MODEL", into(model));
  line.option("format", formats.placeholder(), "the only one", into(known_format, formats));
  line.option("out", "DIR", "the folder to write; its other files stay", into(out),
              CommandLine::Times::required);
  line.flag("force", "replace a different model in DIR", force);
  line.parse(arguments);

  check_output_path("--out", out, OutputKind::stored);
  export_model(open_model(model), out, force);
  note("wrote {}", out.string());
  return exit_status::done;
}

int import_command(Arguments arguments) {
  fs::path folder;
  fs::path out;
  bool force = false;
  CommandLine line(
      "heddle import DIR --out FILE.h5",
      "Reads a Marian model that transformers has saved, such as one of OPUS-MT's, to translate with or\n"
      "to fine-tune with train --init.",
      "heddle import opus-mt-en-de --out opus.h5");
  line.positional("DIR", into(folder));
  line.option("out", "FILE.h5", "the model to write", into(out), CommandLine::Times::required);
  line.flag("force", "replace a different file", force);
  line.parse(arguments);

  check_output_path("--out", out, OutputKind::stored);
  import_model(folder, out, force);
  return exit_status::done;
}

}  // namespace heddle
