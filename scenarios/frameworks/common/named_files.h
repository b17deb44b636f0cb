// The files that a launch file sources or inherits from. They are read, and never run.
#pragma once

#include <filesystem>
#include <map>
#include <set>

#include "sim/base/document/diagnostics.h"

namespace sim {

/// It reads each file once, so that its limits hold over a whole import.
class NamedFiles {
 public:
  static constexpr int kDeepest = 16;
  static constexpr std::size_t kMostFiles = 256;
  static constexpr std::uintmax_t kLargestFile = 1 << 20;

  /// Gives the text at `path`, or null if no regular file is there. `depth` is 1 for a file that the launch
  /// file itself names. Throws InvalidInput at `named_at`, past a limit or if the file is not text.
  std::shared_ptr<const Source> find(const std::filesystem::path& path, const Position& named_at, int depth);
  /// The same, but a missing file is an error that names it.
  std::shared_ptr<const Source> open(const std::filesystem::path& path, const Position& named_at, int depth);

  /// Counts a file among the paths, though it is not read here.
  void add_path(const std::filesystem::path& path) { other_paths_.insert(path); }
  std::vector<std::filesystem::path> paths() const;

  /// Remembers that a script writes to a path which ends in `known_end`.
  void add_written(std::string known_end) { written_.insert(std::move(known_end)); }
  /// Gives the configs that were read as they stand, though a script may change them before its launch.
  std::vector<std::filesystem::path> stale_configs() const;

 private:
  std::map<std::filesystem::path, std::shared_ptr<const Source>> read_;
  std::set<std::filesystem::path> other_paths_;
  std::set<std::string> written_;
};

}  // namespace sim
