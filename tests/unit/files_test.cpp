#include "cluster/memory.hpp"
#include "core/atomic_file.hpp"
#include "core/error.hpp"
#include "scratch.hpp"

namespace lgm {
namespace {

namespace fs = std::filesystem;

void replace_with(const std::string& path, const std::string& content) {
  Replacement replacement(OutputPath(path, {}));
  std::ofstream(replacement.temporary()) << content;
  replacement.commit(Previous::kept);
}

TEST(OutputPath, RefusesAnInputUnderAnyName) {
  const ScratchFolder folder;
  const std::string input = folder.write("run.h5.previous", "rows");
  fs::create_symlink(input, folder.path / "soft");
  fs::create_hard_link(input, folder.path / "hard");
  fs::create_symlink(input, folder.path / "other.h5.lock");
  for (const char* name : {"run.h5.previous", "./run.h5.previous", "soft", "hard", "run.h5", "other.h5"})
    EXPECT_THROW(OutputPath(folder.path / name, {"absent", input}), InputError) << name;
  EXPECT_NO_THROW(OutputPath(folder.write("old.h5", "rows"), {"absent", input}));
}

TEST(Replacement, KeepsThePermissionsAndIsPrivateMeanwhile) {
  const ScratchFolder folder;
  const std::string path = folder.write("run.h5", "old");
  for (const auto permissions : {fs::perms{0600}, fs::perms{0664}}) {
    fs::permissions(path, permissions);
    EXPECT_EQ(fs::status(Replacement(OutputPath(path, {})).temporary()).permissions(), fs::perms{0600});
    replace_with(path, "new");
    EXPECT_EQ(fs::status(path).permissions(), permissions);
    EXPECT_EQ(fs::status(path + ".previous").permissions(), permissions);
  }
}

TEST(Replacement, FollowsLinksToAFileThatIsNotThereYet) {
  const ScratchFolder folder;
  fs::create_directory(folder.path / "disk");
  fs::create_symlink("disk/run.h5", folder.path / "middle");
  fs::create_symlink("middle", folder.path / "link");
  replace_with(folder.path / "link", "new");
  EXPECT_TRUE(fs::is_symlink(folder.path / "link"));
  EXPECT_EQ(fs::file_size(folder.path / "disk/run.h5"), 3);
}

TEST(ControlGroups, TheLeastLimitOfAnyAncestorHolds) {
  const ScratchFolder root;
  EXPECT_EQ(control_group_limit(root.path), kInfinity);

  root.write("proc/self/cgroup", "0::/slurm/job_7/step_0\n");
  root.write("sys/fs/cgroup/slurm/job_7/step_0/memory.max", "max\n");
  root.write("sys/fs/cgroup/slurm/job_7/memory.max", "4000\n");
  root.write("sys/fs/cgroup/slurm/memory.max", "9000\n");
  root.write("sys/fs/cgroup/slurm/job_8/memory.max", "1\n");
  EXPECT_EQ(control_group_limit(root.path), 4000);

  // In a container of version 1, the group's own folder is mounted as the root.
  root.write("proc/self/cgroup", "5:cpu,cpuacct:/slurm/job_8\n4:memory:/docker/3f\n");
  root.write("sys/fs/cgroup/memory/memory.limit_in_bytes", "2000\n");
  EXPECT_EQ(control_group_limit(root.path), 2000);
}

}  // namespace
}  // namespace lgm
