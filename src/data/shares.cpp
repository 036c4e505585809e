#include "data/shares.hpp"

#include <filesystem>

#include "core/bytes.hpp"
#include "data/files.hpp"

namespace lgm {
namespace {

std::vector<Index> agreed_sizes(Cluster& cluster, const Strings& paths) {
  return cluster.from_root([&] {
    std::vector<Index> sizes;
    for (const std::string& path : list_files(paths))
      sizes.push_back(std::max<Index>(1, static_cast<Index>(std::filesystem::file_size(path))));
    return sizes;
  });
}

/// This rank's byte range in each file. The shares' `stretches` are filled in later.
std::vector<Share> shares_of(const Cluster& cluster, const std::vector<Index>& sizes) {
  Index total = 0;
  for (const Index size : sizes) total += size;
  const Index each = (total + cluster.size() - 1) / cluster.size();
  const Index begin = each * cluster.rank();
  std::vector<Share> shares;
  for (Index file = 0, start = 0; file < std::ssize(sizes); start += sizes[file++]) {
    const Index first_rank = start / each;
    const Index last_rank = (start + sizes[file] - 1) / each;
    if (cluster.rank() < first_rank || cluster.rank() > last_rank) continue;
    shares.push_back({file, std::max<Index>(0, begin - start), std::min(sizes[file], begin + each - start), sizes[file],
                      cluster.rank() - first_rank, last_rank - first_rank + 1});
  }
  return shares;
}

}  // namespace

void each_share(Cluster& cluster, const Strings& paths, const std::function<Stretch(const Share&)>& survey,
                const std::function<void(const Share&)>& read) {
  std::vector<Share> shares = shares_of(cluster, agreed_sizes(cluster, paths));
  const auto in_file = [&](const Share& share, const std::function<void()>& work) {
    const std::string& path = paths[share.file];
    try {
      std::error_code error;
      const auto size = static_cast<Index>(std::filesystem::file_size(path, error));
      if (error) refuse("rank {} cannot read {}: {}.", cluster.rank(), path, error.message());
      if (std::max<Index>(1, size) != share.size)
        refuse("{}: rank {} and the first rank see files of different sizes.", path, cluster.rank());
      work();
    } catch (const InputError& error) {
      throw InputError(error.what(), (share.file << 42) + error.position());
    }
  };

  std::string surveyed;
  cluster.together([&] {
    for (const Share& share : shares) {
      if (share.sharers == 1) continue;
      put(surveyed, share.file);
      in_file(share, [&] { put(surveyed, survey(share)); });
    }
  });
  for (const std::string& message : cluster.gather_all(surveyed)) {
    for (std::string_view bytes = message; !bytes.empty();) {
      const auto share = std::ranges::find(shares, take<Index>(bytes), &Share::file);
      const auto stretch = take<Stretch>(bytes);
      if (share != shares.end()) share->stretches.push_back(stretch);
    }
  }
  cluster.together([&] {
    for (const Share& share : shares) in_file(share, [&] { read(share); });
  });
}

void read_shares(Cluster& cluster, const Reading& reading, Cells& cells, const ChunkSink& sink) {
  const auto open = [&](const Share& share) {
    return open_source(cells.paths()[share.file], reading, cells.schema().numbered);
  };
  each_share(
      cluster, cells.paths(), [&](const Share& share) { return open(share)->survey(share); },
      [&](const Share& share) {
        open(share)->read(share, cells, [&](Chunk& chunk) {
          heed_stop();
          sink(chunk);
        });
      });
}

}  // namespace lgm
