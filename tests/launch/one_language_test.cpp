/// Text in one language: preparing it, training each kind of model on it, and using them.
#include <numeric>

#include "io/data/dataset.hpp"
#include "tests/support/corpus_in_memory.hpp"
#include "tests/support/mock_slurm.hpp"

namespace heddle {
namespace {

using namespace testing;

class OneLanguage : public Test {
 protected:
  std::string trained(const std::string& kind, const Words& more = {}) const {
    small.train(kind,
                Words{"--model.kind", kind, "--train.steps", "20", "--train.learning-rate", "0.01"} + more);
    return small.path(kind);
  }

  Outcome prepare(const Words& flags, const std::string& input = "") const {
    return run(program() + Words{"prepare", "--out", small.path("new")} + flags, input);
  }

  SmallRun small{SmallRun::Data::text};
  Words learned{"--train-text", "-", "--vocab-size", "320"};
};

Words texts_in(const Corpus& corpus, const Vocabulary& vocabulary) {
  Words texts;
  for (int64_t i = 0; i < corpus.size(); ++i) texts.push_back(vocabulary.decode(corpus[i].target));
  return texts;
}

TEST_F(OneLanguage, LongDocumentsAreCutBetweenWordsAndNothingIsLost) {
  std::string document = mirrored_text(300, 5).first;
  std::ranges::replace(document, '\n', ' ');
  document.pop_back();
  const std::string text =
      small.folder().write("long", "\n" + document + "\r\n  \n" + std::string(70, 'z') + "\n");
  ASSERT_THAT(
      prepare({"--train-text", text, "--valid-text", text, "--vocab", small.path("data"), "--context", "32"}),
      AllOf(Exits(0, "the longest 32"), Not(Exits(0, "dropped"))));
  const Dataset dataset(small.path("new"));
  Words parts = texts_in(training_pairs(dataset), dataset.vocabulary());
  EXPECT_EQ(texts_in(dataset.validation(), dataset.vocabulary()), parts);
  EXPECT_THAT(Words(parts.end() - 3, parts.end()),
              ElementsAre(std::string(30, 'z'), std::string(31, 'z'), std::string(9, 'z')));
  parts.resize(parts.size() - 3);
  std::string joined;
  for (const std::string& part : parts) joined += ' ' + part;
  EXPECT_EQ(joined, ' ' + document);
  EXPECT_EQ(small.facts("new")["one_language"], true);
}

TEST_F(OneLanguage, ADocumentWithoutSpacesIsLearnedWholeAndCutBetweenCharacters) {
  std::string document(2000, 'a');
  for (int i = 0; i < 40; ++i) document += "\u4e16\u754c";
  ASSERT_THAT(prepare(learned, document), Exits(0));
  EXPECT_TRUE(Dataset(small.path("new")).vocabulary().find("\u4e16\u754c"));
  ASSERT_THAT(
      prepare({"--train-text", "-", "--vocab", small.path("data"), "--context", "9", "--force"}, document),
      Exits(0));
  const Dataset dataset(small.path("new"));
  const Words parts = texts_in(training_pairs(dataset), dataset.vocabulary());
  EXPECT_EQ(std::accumulate(parts.begin(), parts.end(), std::string()), document);
}

TEST_F(OneLanguage, AnEncoderDecoderTakesAnyObjectiveAndKeepsItOnResuming) {
  const auto tokens = [&](const std::string& objective) {
    const auto step = small.train(objective, Words{"--train.objective", objective} + until_step(1)).front();
    return step["src_tokens"].get<double>() / step["tgt_tokens"].get<double>();
  };
  EXPECT_EQ(tokens("masked-tokens"), 1);
  EXPECT_GT(tokens("span-corruption"), 1.5);
  EXPECT_THAT(tokens("next-token"), AllOf(Gt(0.5), Lt(1.5), Ne(1)));
  const auto resumed = small.train("masked-tokens", until_step(2)).back();
  EXPECT_EQ(resumed["src_tokens"], resumed["tgt_tokens"]);
  EXPECT_THAT(run(program() + small.training("masked-tokens") + Words{"--train.objective", "next-token"}),
              Exits(2, "train.objective"));

  const std::string page = small.path("report.html");
  ASSERT_THAT(
      run(program() + Words{"report", small.path("masked-tokens"), small.path("next-token"), "--out", page}),
      Exits(0));
  EXPECT_THAT(contents(page),
              AllOf(HasSubstr("<h3>denoising</h3>"), HasSubstr("<h3>prefix continuation</h3>")));
}

TEST_F(OneLanguage, AnotherObjectiveStartsTheSearchForTheBestAgainButTheSameSpelledOutDoesNot) {
  small.train("run", until_step(1));
  const auto resume = [&](int last, const Words& flags) {
    return run(program() + small.training("run") + until_step(last) + flags);
  };
  EXPECT_THAT(resume(2, {"--train.objective", "span-corruption"}),
              AllOf(Exits(0), Not(Exits(0, "validation has changed"))));
  EXPECT_THAT(resume(3, {"--train.objective", "masked-tokens", "--allow-changes"}),
              Exits(0, "validation has changed"));
  EXPECT_EQ(fs::read_symlink(small.path("run/best")).filename(), "step-3");
}

TEST_F(OneLanguage, AnObjectiveThatTheModelOrTheDataCannotHaveIsRefused) {
  const Words masked{"--train.objective", "masked-tokens"};
  EXPECT_THAT(run(program() + small.training("gpt") + masked + Words{"--model.kind", "decoder"}),
              Exits(2, "model.kind decoder learns only to predict the next token"));
  const SmallRun pairs;
  EXPECT_THAT(run(program() + pairs.training("run") + masked), Exits(2, "train.objective is for text"));
}

TEST_F(OneLanguage, ATableGivesTheDatasetOfItsTextColumn) {
  const auto fingerprint_of = [&](const std::string& name, const std::string& bytes, const Words& more = {}) {
    EXPECT_THAT(prepare(Words{"--train-text", small.folder().write(name, bytes), "--vocab",
                              small.path("data"), "--force", "--layout", "false"} +
                        more),
                Exits(0));
    return small.facts("new")["fingerprint"];
  };
  const auto plain = fingerprint_of("t.txt", "ba, di\nku mi\n");
  EXPECT_EQ(fingerprint_of("t.jsonl", R"({"id": "x", "text": "ba, di"})"
                                      "\n"
                                      R"({"text": ""})"
                                      "\n"
                                      R"({"text": "ku\nmi"})"),
            plain);
  EXPECT_EQ(fingerprint_of("t.csv", "id,Text\n1,\"ba, di\"\n2,\"ku\nmi\"\n"), plain);
  EXPECT_EQ(fingerprint_of("one.csv", "text\n\"ba, di\"\nku mi\n"), plain);
  EXPECT_EQ(fingerprint_of("t.dump", "x\tba, di\ny\tku mi\n", {"--text-column", "2"}), plain);
  EXPECT_THAT(
      prepare({"--train-text", small.folder().write("b.jsonl", R"({"body": "ba"})"), "--vocab-size", "300"}),
      Exits(2, "no column text", "'body'"));
}

TEST_F(OneLanguage, IsCleanedAndHeldOutAsPairsAre) {
  const std::string text = mirrored_text(60, 7).first;
  const Words lines = lines_of(text);
  const auto distinct = std::ssize(std::set(lines.begin(), lines.end()));
  ASSERT_THAT(prepare(learned + Words{"--clean", "--hold-out", "4"}, text + text),
              Exits(0, "dropped training lines", "repeated"));
  EXPECT_EQ(small.facts("new")["validation"]["pairs"], 4);
  EXPECT_EQ(small.facts("new")["pairs"], distinct - 4);
  EXPECT_THAT(lines_of(output_of({"inspect", small.path("new"), "--validation", "target"})),
              AllOf(SizeIs(4), IsSubsetOf(lines)));
}

TEST_F(OneLanguage, FlagsAndDataThatDoNotGoTogetherAreRefused) {
  const std::string file = small.path("valid.src");
  EXPECT_THAT(prepare(learned, "\n \n"), Exits(2, "no usable text"));
  EXPECT_THAT(prepare(learned + Words{"--valid-src", file, "--valid-tgt", file}),
              Exits(2, "--valid-src is for pairs"));
  EXPECT_THAT(prepare(learned + Words{"--hold-out", "5"}, "ba di\n"), Exits(2, "whole documents"));
  EXPECT_THAT(prepare(learned + Words{"--train-pairs", file}), Exits(2, "either"));
  EXPECT_THAT(prepare(learned + Words{"--reserve", "<mask>"}, "a\n"), Exits(2, "'<mask>'", "built-in"));
  EXPECT_THAT(prepare({"--train-pairs", file, "--vocab-size", "320", "--context=9"}),
              Exits(2, "--context needs --train-text"));

  const std::string pairs = small.prepare("pairs", 20, {"--vocab-size", "300"});
  const auto train_on = [&](const std::string& data, const Words& more) {
    return run(
        program() +
        Words{"train", "--config", small.path("small.ini"), "--data", data, "--out", small.path("run")} +
        more);
  };
  EXPECT_THAT(train_on(pairs, {"--model.kind", "encoder"}), Exits(2, "holds pairs", "--train-text"));
  EXPECT_THAT(train_on(small.path("data"), {"--valid.metric", "bleu"}), Exits(2, "valid.metric"));
  EXPECT_THAT(train_on(small.path("data"), {"--model.encoder-layers", "0"}),
              Exits(2, "with no encoder is decoder"));
  ASSERT_THAT(prepare({"--train-text", file, "--vocab", pairs}), Exits(0));
  EXPECT_THAT(train_on(small.path("new"), {"--model.kind", "encoder"}), Exits(2, "no token <mask>"));
  EXPECT_THAT(train_on(small.path("new"), {"--model.kind", "decoder"}), Exits(0));
  EXPECT_THAT(train_on(small.path("new"), {"--model.kind", "encoder-decoder"}), Exits(2));
  EXPECT_THAT(run_heddle({"translate", small.path("run")}), Exits(2, "kind decoder", "heddle generate"));
  EXPECT_THAT(run_heddle({"embed", small.path("run")}), Exits(2, "kind decoder", "embed cannot"));
  EXPECT_THAT(run_heddle({"score", small.path("run"), "--src", file, "--tgt", file}), Exits(2, "no source"));
}

TEST_F(OneLanguage, ADecodersValidationLossIsWhatScoreGives) {
  const std::vector<double> scores =
      numbers_in(output_of({"score", trained("decoder"), "--tgt", small.path("valid.src")}));
  const double tokens = small.facts("data")["validation"]["tgt_tokens"];
  const auto last = small.metrics("decoder").back();
  EXPECT_NEAR(last["valid_nll"], -std::reduce(scores.begin(), scores.end()) / tokens, 1e-5);
  EXPECT_EQ(last["src_tokens"], 0);
  EXPECT_THAT(tensors_of(small.path("decoder/model.h5")), Each(Key(Not(ContainsRegex("encoder|cross")))));
}

TEST_F(OneLanguage, GenerateIsGreedyUnlessItIsToldToSample) {
  const Words generate{"generate", trained("decoder"), "--max-new-tokens", "9"};
  std::string prompts;
  for (int i = 0; i < 10; ++i) prompts += "ba  di \n\n\u4e16 ku\n";
  const auto with = [&](const Words& more) { return lines_of(output_of(generate + more, prompts)); };
  const Words greedy = with({});
  ASSERT_EQ(greedy.size(), 30);
  EXPECT_THAT(greedy[0], StartsWith("ba  di"));
  EXPECT_THAT(greedy[2], StartsWith("\u4e16 ku"));
  EXPECT_EQ(greedy[27], greedy[0]);
  EXPECT_EQ(with({"--temperature", "0", "--seed", "3"}), greedy);
  EXPECT_EQ(with({"--top-p", "0"}), greedy);

  const Words sampled = with({"--seed", "3"});
  EXPECT_GT(std::set(sampled.begin(), sampled.end()).size(), 15);
  EXPECT_EQ(with({"--seed", "3", "--batch-tokens", "1"}), sampled);
  EXPECT_NE(with({"--seed", "4"}), sampled);
  EXPECT_NE(with({"--seed", "3", "--temperature", "0.5"}), sampled);
  const Words added = with({"--seed", "3", "--only-new"});
  for (size_t i = 0; i < added.size(); i += 3) EXPECT_EQ("ba  di " + added[i], sampled[i]);

  const std::string output = small.folder().write("out", sampled[0] + '\n' + sampled[1] + "\nhalf a li");
  with({"--seed", "3", "--output", output, "--resume"});
  EXPECT_EQ(lines_of(contents(output)), sampled);
}

TEST_F(OneLanguage, GenerateReadsTheEndOfALongLineAndKeepsAllOfIt) {
  const Words generate{"generate", trained("decoder"), "--context", "8", "--seed", "1", "--temperature", "9"};
  const Outcome outcome = run(program() + generate, "ta ta ta ba di ku mi ru\n");
  EXPECT_THAT(outcome, Exits(0, ":1: too long", "first 3 tokens"));
  EXPECT_THAT(run(program() + generate + Words{"ba di"}), Exits(2, "standard input"));
  EXPECT_EQ(outcome.out, "ta ta ta " + output_of(generate, "ba di ku mi ru\n"));
}

TEST_F(OneLanguage, FillRanksEachMaskAndWarnsOfALineWithout) {
  const Words fill{"fill", trained("encoder"), "--top-k", "2"};
  const Outcome outcome = run(program() + fill, "ba <mask>\n\nba di\n[MASK] ku <mask>\n");
  EXPECT_THAT(outcome, AllOf(Exits(0, ":3: it has no <mask>"), Not(Exits(0, ":2:"))));
  const Words rows = lines_of(outcome.out);
  const auto row = [](const std::string& place) { return MatchesRegex(place + "\t0\\.[0-9]+\t(##)?[a-z]+"); };
  ASSERT_THAT(rows,
              ElementsAre(row("1\t1"), row("1\t1"), row("4\t1"), row("4\t1"), row("4\t2"), row("4\t2")));
  EXPECT_GT(numbers_in(rows[0])[2], numbers_in(rows[1])[2]);
  EXPECT_EQ(output_of(fill + Words{"--context", "3"}, "ku ku ba <mask>\n"),
            output_of(fill + Words{"--context", "3"}, "ta ta ba <mask>\n"));
  EXPECT_THAT(tensors_of(small.path("encoder/model.h5")), Each(Key(Not(HasSubstr("decoder")))));
}

TEST_F(OneLanguage, EmbedAveragesALongLineOverItsParts) {
  const Words embed{"embed", trained("encoder")};
  const std::vector<double> parts = numbers_in(output_of(embed, "ba di ku\nmi\n"));
  ASSERT_EQ(parts.size(), 60);
  std::vector<double> mean;
  for (size_t f = 0; f < 30; ++f) mean.push_back((4 * parts[f] + 2 * parts[30 + f]) / 6);
  EXPECT_THAT(numbers_in(output_of(embed + Words{"--context", "4"}, "ba di ku mi\n")),
              Pointwise(DoubleNear(1e-5), mean));
  const std::vector<double> unit = numbers_in(output_of(embed + Words{"--normalize"}, "\n"));
  EXPECT_NEAR(std::inner_product(unit.begin(), unit.end(), unit.begin(), 0.0), 1, 1e-5);
}

TEST_F(OneLanguage, OnSeveralRanksTheModelsGiveWhatOneProcessDoes) {
  const Words split{"--parallel.tensor", "2"};
  const std::string lines = "ba <mask> di\n\nku\n<mask> mi ru ta <mask>\n";
  const Words generate{"generate", trained("decoder"), "--seed", "2"};
  EXPECT_EQ(output_of(generate + split, lines, 4), output_of(generate, lines));
  const Words embed{"embed", trained("encoder")};
  EXPECT_THAT(numbers_in(output_of(embed + split, lines, 4)),
              Pointwise(DoubleNear(1e-4), numbers_in(output_of(embed, lines))));
  const Words fill{"fill", small.path("encoder")};
  const Words alone = lines_of(output_of(fill, lines));
  const Words shared = lines_of(output_of(fill + split, lines, 4));
  ASSERT_EQ(shared.size(), 15);
  for (size_t i = 0; i < shared.size(); ++i) {
    EXPECT_THAT(numbers_in(shared[i]), Pointwise(DoubleNear(1e-5), numbers_in(alone.at(i))));
    EXPECT_THAT(shared[i], EndsWith(alone[i].substr(alone[i].rfind('\t'))));
  }
}

TEST_F(OneLanguage, SpansAreFollowedByPairsWithAPrefixOrMixedWithThem) {
  const std::string pretrained = trained("encoder-decoder", {"--valid.bleu"});
  const auto first = small.metrics("encoder-decoder").front();
  EXPECT_GT(first["src_tokens"], first["tgt_tokens"]);
  EXPECT_FALSE(small.metrics("encoder-decoder").back().contains("valid_bleu"));

  const Words prefix{"--prefix", "mu ta:"};
  const std::string pairs = small.prepare("pairs", 50, Words{"--vocab", pretrained} + prefix);
  const Dataset dataset(pairs);
  EXPECT_EQ(dataset.vocabulary().decode(training_pairs(dataset)[0].source),
            "mu ta: " + lines_of(mirrored_text(1, 1).first)[0]);
  const std::string typed = output_of({"inspect", pairs, "--validation", "source"});
  EXPECT_THAT(lines_of(typed), Each(StartsWith("mu ta: ")));
  output_of({"train", "--config", small.path("small.ini"), "--init", pretrained, "--data", pairs, "--out",
             small.path("tuned")});

  const Words translate{"translate", small.path("tuned"), "--n-best", "1", "--extra-length", "1"};
  const std::string plain = contents(small.path("valid.src"));
  EXPECT_EQ(output_of(translate + prefix, plain), output_of(translate, typed));
  const Words score{"score", small.path("tuned"), "--src", "-", "--tgt", small.path("valid.tgt")};
  EXPECT_EQ(output_of(score + prefix, plain), output_of(score, typed));

  const auto mixed = small.train("mixed", {"--data", pairs, "--valid.bleu", "--valid.beam", "1"}).back();
  EXPECT_TRUE(mixed.contains("valid_nll") && mixed.contains("valid_bleu/data2.valid") &&
              !mixed.contains("valid_bleu"));
}

TEST_F(OneLanguage, ASweepComparesTheKindsAndOneIsTrainedFurther) {
  output_of(small.sweeping("kinds") + Words{"--vary", "model.kind=decoder,encoder,encoder-decoder"});
  const std::vector<ResultRow> rows = small.results("kinds");
  ASSERT_THAT(rows, AllOf(SizeIs(3),
                          Each(IsSupersetOf({testing::Pair("status", "done"), testing::Pair("bleu", "")}))));
  EXPECT_EQ(rows[0].at("encoder_parameters"), "0");
  EXPECT_EQ(rows[1].at("decoder_parameters"), "0");
  EXPECT_EQ(rows[1].at("encoder_parameters"), rows[2].at("encoder_parameters"));
  output_of({"report", small.path("kinds"), "--out", small.path("kinds.html")});
  output_of({"train", "--init", small.path("kinds/" + rows[1].at("name")), "--data", small.path("data"),
             "--out", small.path("more"), "--train.steps", "1"});
  EXPECT_EQ(small.facts("more")["settings"]["kind"], "encoder");
}

using SubmitText = WithMockSlurm;

TEST_F(SubmitText, EmbedsAsAJob) {
  const SmallRun text(SmallRun::Data::text);
  text.train("run", {"--model.kind", "encoder"});
  fs::create_directory_symlink(text.path("run"), small.path("bert"));
  EXPECT_THAT(submit_command({"--", "generate", "bert", "--input", "valid.src", "--output", "o"}),
              Exits(2, "kind encoder"));
  ASSERT_THAT(submit_command({"--", "embed", "--normalize", "bert", "--input", "valid.src", "--output", "o"}),
              Exits(0));
  EXPECT_THAT(run(in_folder("/") + Words{"bash", small.path("o.slurm/1/job.sh")}), Exits(0));
  EXPECT_EQ(contents(small.path("o")),
            output_of({"embed", text.path("run"), "--normalize"}, contents(small.path("valid.src"))));
}

}  // namespace
}  // namespace heddle
