// Limits read from folders laid out as /proc and the cgroup mounts are, on hosts and in containers.
#include "vm/base/cgroup.h"

#include <gmock/gmock.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <string>

namespace limber::vm {
namespace {

using ::testing::FieldsAre;

constexpr int64_t kNone = INT64_MAX;
constexpr char kUnifiedMount[] =
    "22 1 8:1 / / rw shared:1 - ext4 /dev/sda1 rw\n"
    "30 22 0:26 / /sys/fs/cgroup rw,nosuid shared:4 - cgroup2 cgroup2 rw,nsdelegate\n";

class Cgroup : public ::testing::Test {
 protected:
  ~Cgroup() override { std::filesystem::remove_all(root_); }

  void Write(const std::string& path, const std::string& text) {
    std::filesystem::create_directories((root_ / path).parent_path());
    std::ofstream(root_ / path) << text << '\n';
  }
  void Join(const std::string& cgroups, const std::string& mounts) {
    Write("proc/self/cgroup", cgroups);
    Write("proc/self/mountinfo", mounts);
  }
  CgroupLimits Limits() const { return ReadCgroupLimits(root_); }

 private:
  const std::filesystem::path root_ = ::testing::TempDir() + "cgroup-" + std::to_string(getpid());
};

TEST_F(Cgroup, NoProcMeansNoLimit) { EXPECT_THAT(Limits(), FieldsAre(kNone, kNone)); }

TEST_F(Cgroup, AServiceHasTheTightestLimitsOfItsAncestors) {
  Join("0::/system.slice/limber.service", kUnifiedMount);
  Write("sys/fs/cgroup/user.slice/memory.max", "1");
  Write("sys/fs/cgroup/system.slice/limber.service/memory.max", "max");
  Write("sys/fs/cgroup/system.slice/limber.service/cpu.max", "max 100000");
  EXPECT_THAT(Limits(), FieldsAre(kNone, kNone));

  Write("sys/fs/cgroup/system.slice/limber.service/memory.max", "5000");
  Write("sys/fs/cgroup/system.slice/limber.service/cpu.max", "250000 100000");
  EXPECT_THAT(Limits(), FieldsAre(5000, 3));

  Write("sys/fs/cgroup/system.slice/memory.max", "4000");
  Write("sys/fs/cgroup/system.slice/cpu.max", "800000 100000");
  EXPECT_THAT(Limits(), FieldsAre(4000, 3));
}

TEST_F(Cgroup, AContainerWithItsOwnNamespaceIsAtTheTop) {
  Join("0::/", kUnifiedMount);
  Write("sys/fs/cgroup/memory.max", "4000");
  Write("sys/fs/cgroup/cpu.max", "200000 100000");
  EXPECT_THAT(Limits(), FieldsAre(4000, 2));
}

TEST_F(Cgroup, Version1HasAHierarchyForEachController) {
  Join("4:memory:/jobs/a:b\n3:cpu,cpuacct:/batch\n1:name=systemd:/other\n0::/other",
       "31 30 0:27 / /sys/fs/cgroup/memory rw - cgroup cgroup rw,memory\n"
       "32 30 0:28 / /mnt/cpu\\040time rw - cgroup cgroup rw,cpu,cpuacct\n"
       "33 30 0:29 / /sys/fs/cgroup/unified rw - cgroup2 cgroup2 rw");
  Write("sys/fs/cgroup/memory/memory.limit_in_bytes", "9223372036854771712");
  Write("sys/fs/cgroup/memory/jobs/a:b/memory.limit_in_bytes", "3000");
  Write("sys/fs/cgroup/memory/batch/memory.limit_in_bytes", "1");
  Write("sys/fs/cgroup/memory/other/memory.limit_in_bytes", "1");
  Write("mnt/cpu time/cpu.cfs_quota_us", "-1");
  Write("mnt/cpu time/cpu.cfs_period_us", "100000");
  Write("mnt/cpu time/batch/cpu.cfs_quota_us", "50000");
  Write("mnt/cpu time/batch/cpu.cfs_period_us", "100000");
  EXPECT_THAT(Limits(), FieldsAre(3000, 1));
}

TEST_F(Cgroup, AContainerMountsOnlyItsOwnPart) {
  Join("4:memory:/task/box/worker",
       "31 30 0:27 /task/box /sys/fs/cgroup/memory ro master:9 - cgroup cgroup rw,memory");
  Write("sys/fs/cgroup/memory/memory.limit_in_bytes", "5000");
  Write("sys/fs/cgroup/memory/worker/memory.limit_in_bytes", "4000");
  EXPECT_THAT(Limits(), FieldsAre(4000, kNone));

  Write("sys/fs/cgroup/memory/memory.stat", "cache 1\nhierarchical_memory_limit 3000\nrss 2");
  EXPECT_THAT(Limits(), FieldsAre(3000, kNone));
}

TEST_F(Cgroup, AMountThatDoesNotHoldTheProcessSetsNoLimit) {
  Write("sys/fs/cgroup/memory.max", "1");
  Join("0::/box2", "30 22 0:26 /box /sys/fs/cgroup rw - cgroup2 cgroup2 rw");
  EXPECT_THAT(Limits(), FieldsAre(kNone, kNone));
  Join("0::/../outside", kUnifiedMount);
  EXPECT_THAT(Limits(), FieldsAre(kNone, kNone));
}

}  // namespace
}  // namespace limber::vm
