/// What `heddle doctor` finds on the ranks of a job.
#pragma once

#include "io/storage/files.hpp"
#include "model/backend/backend.hpp"
#include "parallel/mesh/cpu_affinity.hpp"
#include "parallel/mesh/world.hpp"

namespace heddle {

struct RankFacts {
  std::string host;
  std::string build;
  Cores cores{};
  std::string device;
  int gpus_seen = 0;
  int ranks_on_host = 1;
  double flops_per_second = 0;  ///< of a large GEMM
  std::string transport;        ///< to the next rank
  bool over_tcp = false;
  bool has_rdma_adapter = false;
  std::string fault = {};  ///< that the self-test has found in its GPU
};

struct CollectiveTime {
  std::string name;
  double latency;  ///< the seconds that a few bytes take
  int64_t bytes;
  double seconds;
  bool right;  ///< whether every rank got what it should
};

struct ClusterReport {
  std::vector<RankFacts> ranks;
  std::vector<CollectiveTime> collectives;
};

/// All ranks call it together, and all get the same.
ClusterReport check_ranks(const World& world, const Backend& backend, const Cores& cores,
                          const std::string& build);

struct Diagnosis {
  std::vector<std::string> problems;  ///< that would end or spoil a run
  std::vector<std::string> warnings;  ///< that would slow it
};

void diagnose(const ClusterReport& report, Diagnosis& diagnosis);

/// Whether a folder could hold a run of this job. All ranks call it together. It leaves nothing behind, and
/// gives the leader a line on what works, or none.
std::string check_folder(const World& world, const fs::path& folder, Diagnosis& diagnosis);

}  // namespace heddle
