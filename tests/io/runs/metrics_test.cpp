#include "io/runs/metrics.hpp"

#include <cmath>

#include "parallel/core/messages.hpp"
#include "tests/support/full_disk.hpp"
#include "tests/support/scratch.hpp"

namespace heddle {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::EndsWith;
using testing::StartsWith;

TEST(Metrics, AreOneJsonLinePerStepWithNullForWhatIsNotFinite) {
  const Scratch scratch;
  MetricsLog log(scratch / "metrics", 0);
  log.append({1, 9.5, 9.25, 0.1, 1e-7, 30, 40, 0.5, {0.25, 0.1, 0.0, 0.125, 0.025}, 8, 4096});
  log.append({2, NAN, 1, INFINITY, 2, 3, 4, 5, {}, 0, 0, {{"", 8.5}, {"news", 9, 20, 40}}, true});
  EXPECT_THAT(
      lines_of(contents(scratch / "metrics")),
      ElementsAre(R"({"step":1,"loss":9.5,"nll":9.25,"grad_norm":0.1,"lr":1e-07,)"
                  R"("src_tokens":30,"tgt_tokens":40,"seconds":0.5,"compute_seconds":0.25,)"
                  R"("tensor_wait_seconds":0.1,"pipeline_wait_seconds":0.0,"data_wait_seconds":0.125,)"
                  R"("input_wait_seconds":0.025,"model_flops_per_second":16.0,"peak_memory_bytes":4096})",
                  AllOf(StartsWith(R"({"step":2,"loss":null,"nll":1.0,"grad_norm":null,"lr":2.0,)"
                                   R"("src_tokens":3,"tgt_tokens":4,"seconds":5.0,)"),
                        EndsWith(R"("valid_nll":8.5,"valid_nll/news":9.0,"valid_bleu/news":20.0,)"
                                 R"("valid_chrf/news":40.0,"skipped":true})"))));
}

TEST(Metrics, KeepExactlyTheWholeLinesUpToTheResumedStep) {
  const Scratch scratch;
  const auto resumed = [&](const std::string& text, int64_t step) {
    const MetricsLog log(scratch.write("metrics", text), step);
    return contents(scratch / "metrics");
  };
  const std::string two = "{\"step\":1}\n{\"step\":2}\n";
  EXPECT_EQ(resumed(two, 0), "");
  EXPECT_EQ(resumed(two, 5), two);
  EXPECT_EQ(resumed(two + "{\"step\":3}\n{\"step\":4}\n", 2), two);
  EXPECT_EQ(resumed(two + "{\"st", 3), two);
  EXPECT_EQ(resumed(two + "{\"step\":3}", 3), two);
  EXPECT_EQ(resumed(two + std::string(40, '\0') + "\n", 3), two);
}

TEST(Metrics, ReportAFullDiskAndGoOnAfterAResume) {
  const Scratch scratch;
  const fs::path file = scratch / "metrics";
  const auto fill = [&] {
    const FullDisk full(400);
    MetricsLog log(file, 0);
    for (const int step : {1, 2}) log.append({.step = step});
  };
  EXPECT_THAT(fill, Refuses<Error>(file, FullDisk::cause));
  MetricsLog(file, 1).append({.step = 2});
  EXPECT_THAT(lines_of(contents(file)), ElementsAre(StartsWith("{\"step\":1,"), StartsWith("{\"step\":2,")));
}

}  // namespace
}  // namespace heddle
