// The limits that Linux's control groups put on this process.
#ifndef LIMBER_VM_BASE_CGROUP_H_
#define LIMBER_VM_BASE_CGROUP_H_

#include <cstdint>
#include <string>

namespace limber::vm {

// INT64_MAX where nothing sets a limit.
struct CgroupLimits {
  int64_t memory_bytes = INT64_MAX;
  int64_t processors = INT64_MAX;  // The CPU quota, rounded up.
};

// The tightest limits among the process's own cgroups and their ancestors, in version 1 or 2.
// `root` is the folder that holds /proc and the cgroup mounts.
CgroupLimits ReadCgroupLimits(const std::string& root = "/");

// The processors that affinity and the cgroup's quota allow.
int DefaultThreadCount();

}  // namespace limber::vm

#endif  // LIMBER_VM_BASE_CGROUP_H_
