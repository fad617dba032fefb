"""Times Marian's training on CPUs, through the program in its makers' `pymarian` wheel."""

import os
import re
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path

from recipe import Recipe
from workbench import Bench, Speed, execute, inspect, texts

CAVEAT = "Marian's wheel is a generic x86-64 build (AVX, MKL, fp32); one built for this CPU may be faster"
DELAYS = (1, 4, 8)  # micro-batches that each thread takes in a step
STEP = re.compile(r"Up\. \d+ : .* @ ([\d,]+) after .* ([\d.]+) words/s")


@dataclass
class Marian:
    program: Path
    bench: Bench
    corpus: Path
    recipe: Recipe

    def speed(self, delay: int, steps: int) -> Speed:
        """Marian logs target tokens only, but ends a batch within a sentence of `source_tokens`."""
        facts = inspect(self.bench.heddle, self.bench.data)
        source_tokens = round(self.recipe.batch_tokens * facts["src_tokens"] / facts["tgt_tokens"])
        with tempfile.TemporaryDirectory() as name:
            pieces = shutil.copy(self.bench.vocabulary_file, Path(name) / "pieces.spm")
            log = Path(name) / "log"
            flags: list[object] = ["--train-sets", *texts(self.corpus, "train"), "--vocabs", pieces, pieces]
            flags += ["--model", Path(name) / "model.npz", "--log", log, "--after", f"{1 + steps}u"]
            flags += ["--mini-batch-words", source_tokens, "--optimizer-delay", delay]
            finished = execute([self.program, *flags, *self.settings()])
            timed = STEP.findall(log.read_text())[1:]  # the first step holds the start-up
        tokens = seconds = 0.0
        for count, throughput in timed:
            target_tokens = int(count.replace(",", ""))
            tokens += source_tokens + target_tokens
            seconds += target_tokens / float(throughput)
        return Speed(tokens / seconds, finished.peak_gigabytes)

    def settings(self) -> list[str]:
        """The maxi-batch holds the whole corpus, so it is all encoded and sorted before the first step."""
        recipe = self.recipe
        return f"""
            --type transformer --enc-depth {recipe.layers} --dec-depth {recipe.layers}
            --dim-emb {recipe.d_model} --transformer-heads {recipe.heads} --transformer-dim-ffn {recipe.d_ff}
            --transformer-ffn-activation relu --tied-embeddings-all
            --transformer-dropout {recipe.dropout} --label-smoothing {recipe.label_smoothing}
            --learn-rate {recipe.learning_rate} --lr-warmup {recipe.warmup}
            --lr-decay-inv-sqrt {recipe.warmup} --optimizer-params 0.9 0.98 1e-9 --clip-norm 0
            --max-length 256 --maxi-batch 10000 --maxi-batch-sort trg --shuffle-in-ram --seed 1
            --cpu-threads {len(os.sched_getaffinity(0))} --sync-sgd --cost-type ce-sum --disp-freq 1
        """.split()
