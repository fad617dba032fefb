#include "model/exchange/exchange.hpp"

#include "launch/commands/commands.hpp"
#include "launch/outputs/output_path.hpp"

namespace heddle {

int export_command(Arguments arguments) {
  fs::path model;
  fs::path out;
  bool force = false;
  bool known_format = true;
  const OneOf<bool> formats{{{"huggingface", true}}};
  CommandLine line("heddle export MODEL --format huggingface --out DIR",
                   "Writes a folder that transformers loads, in the family that the model came from or the "
                   "first that can\n"
                   "express it. MODEL is a model.h5, a checkpoint, a run or a Hugging Face folder.",
                   "heddle export run --format huggingface --out exported");
  line.positional("MODEL", into(model));
  line.option("format", formats.placeholder(), "the only one", into(known_format, formats));
  line.option("out", "DIR", "the folder to write; its other files stay", into(out),
              CommandLine::Times::required);
  line.flag("force", "replace a different model in DIR", force);
  line.parse(arguments);

  check_output_path("--out", out, OutputKind::stored);
  export_model(open_any_model(model), out, force);
  note("wrote {}", out.string());
  return exit_status::done;
}

int import_command(Arguments arguments) {
  fs::path folder;
  Languages languages;
  fs::path out;
  bool force = false;
  CommandLine line("heddle import DIR --out FILE.h5",
                   "Reads a model that transformers has saved, to use it or to fine-tune it with train "
                   "--init: T5, GPT-2,\n"
                   "Llama, BERT, DistilBERT, RoBERTa, XLM-R, BART, mBART, M2M-100, NLLB, Marian or Pegasus. "
                   "Commands that\n"
                   "take a MODEL also take DIR itself.",
                   "heddle import t5-small --out t5.h5");
  line.positional("DIR", into(folder));
  line.option("out", "FILE.h5", "the model to write", into(out), CommandLine::Times::required);
  line.option("source-language", "CODE",
              "for mBART, M2M-100 and NLLB: the tokenizer's code, such as eng_Latn", into(languages.source));
  line.option("target-language", "CODE", "the same for the language to translate into",
              into(languages.target));
  line.flag("force", "replace a different file", force);
  line.parse(arguments);

  check_output_path("--out", out, OutputKind::stored);
  import_model(folder, languages, out, force);
  return exit_status::done;
}

}  // namespace heddle
