#include "parallel/mesh/cpu_affinity.hpp"

#include <hwloc.h>
#include <hwloc/linux.h>
#include <omp.h>
#include <unistd.h>

#include "parallel/core/control_group.hpp"
#include "parallel/core/messages.hpp"

namespace heddle {

namespace {

/// A set of hardware threads.
using CpuSet = std::unique_ptr<hwloc_bitmap_s, decltype(&hwloc_bitmap_free)>;

CpuSet cpu_set(const std::string& list = "") {
  CpuSet set(hwloc_bitmap_alloc(), hwloc_bitmap_free);
  if (!set) throw std::bad_alloc();
  hwloc_bitmap_list_sscanf(set.get(), list.c_str());
  return set;
}

std::string list_of(const CpuSet& set) {
  std::string list(hwloc_bitmap_list_snprintf(nullptr, 0, set.get()), '\0');
  hwloc_bitmap_list_snprintf(list.data(), list.size() + 1, set.get());
  return list;
}

/// The part of this host that the control group allows.
class Topology {
 public:
  Topology() {
    hwloc_topology_t made = nullptr;
    if (hwloc_topology_init(&made) == 0) handle_.reset(made);
    if (!handle_ || hwloc_topology_load(made) != 0) throw Error("hwloc cannot describe this host's CPUs");
  }

  /// The hardware threads of each core, or of each NUMA node.
  std::vector<hwloc_const_cpuset_t> parts(hwloc_obj_type_t type) const {
    std::vector<hwloc_const_cpuset_t> sets;
    for (hwloc_obj_t part = nullptr;
         (part = hwloc_get_next_obj_by_type(handle_.get(), type, part)) != nullptr;)
      sets.push_back(part->cpuset);
    return sets;
  }

  /// Hyperthreads share their core's vector units, and so count once. A host that shows a core or two is a
  /// virtual machine, whose hardware threads need not really share one.
  std::vector<hwloc_const_cpuset_t> cores() const {
    return parts(parts(HWLOC_OBJ_CORE).size() > 2 ? HWLOC_OBJ_CORE : HWLOC_OBJ_PU);
  }

  CpuSet binding_of(pid_t process) const {
    CpuSet set = cpu_set();
    hwloc_get_proc_cpubind(handle_.get(), process, set.get(), HWLOC_CPUBIND_THREAD);
    return set;
  }

  /// Where OpenMP binds threads, it has already narrowed the main thread's binding to the first of its
  /// places.
  CpuSet own_binding() const {
    CpuSet set = binding_of(getpid());
    for (int place = 0; place < omp_get_num_places(); ++place) {
      std::vector<int> ids(omp_get_place_num_procs(place));
      omp_get_place_proc_ids(place, ids.data());
      for (const int id : ids) hwloc_bitmap_set(set.get(), id);
    }
    return set;
  }

 private:
  std::unique_ptr<hwloc_topology, decltype(&hwloc_topology_destroy)> handle_{nullptr, hwloc_topology_destroy};
};

bool may_run_on(const CpuSet& binding, hwloc_const_cpuset_t part) {
  return hwloc_bitmap_intersects(binding.get(), part) != 0;
}

}  // namespace

Cores survey_cores(const Communicator& host) {
  const Topology topology;
  const CpuSet own = topology.own_binding();
  const CpuSet launcher = topology.binding_of(getppid());
  std::vector<CpuSet> all;
  for (const std::string& list : host.all_gather(list_of(own))) all.push_back(cpu_set(list));
  double share = 0;
  int idle = 0;
  for (const hwloc_const_cpuset_t core : topology.cores()) {
    const auto users = std::ranges::count_if(all, [&](const CpuSet& set) { return may_run_on(set, core); });
    if (may_run_on(own, core)) share += 1.0 / static_cast<double>(users);
    if (users == 0 && may_run_on(launcher, core)) ++idle;
  }
  // OpenMP's own default is OMP_NUM_THREADS, where that is set.
  share = std::min(
      {share, control_group_limits().cores / host.size(), static_cast<double>(omp_get_max_threads())});
  constexpr double rounding = 1e-6;
  const auto numa_nodes = std::ranges::count_if(
      topology.parts(HWLOC_OBJ_NUMANODE), [&](hwloc_const_cpuset_t node) { return may_run_on(own, node); });
  return {std::max(1, static_cast<int>(share + rounding)), idle, list_of(own), share + rounding < 1,
          static_cast<int>(numa_nodes)};
}

bool is_near(const std::filesystem::path& pci_device) {
  const CpuSet local = cpu_set();
  return hwloc_linux_read_path_as_cpumask((pci_device / "local_cpus").c_str(), local.get()) == 0 &&
         may_run_on(Topology().own_binding(), local.get());
}

}  // namespace heddle
