#include "scenarios/frameworks/common/named_files.h"

#include "sim/base/document/source.h"
#include "sim/base/text.h"

namespace sim {

std::shared_ptr<const Source> NamedFiles::find(const std::filesystem::path& path, const Position& named_at,
                                               int depth) {
  const auto refusal = [&](std::string_view why) {
    return InvalidInput(named_at, "", fmt::format("{} is not read: {}", printable(path.string()), why));
  };
  // A pipe or a device could block, or never end.
  std::error_code missing;
  const std::filesystem::path found = std::filesystem::canonical(path, missing);
  if (missing || !std::filesystem::is_regular_file(found, missing)) return nullptr;
  if (depth > kDeepest)
    throw refusal(fmt::format("files name each other in a circle, or more than {} deep", kDeepest));
  if (const auto known = read_.find(found); known != read_.end()) return known->second;
  if (read_.size() == kMostFiles) throw refusal(fmt::format("a job may name at most {} files", kMostFiles));
  if (std::filesystem::file_size(found, missing) > kLargestFile)
    throw refusal(fmt::format("it is larger than the limit of {} MiB", kLargestFile >> 20));
  try {
    Source source = *read_source(path);
    source.name = path.lexically_normal().string();
    return read_.emplace(found, std::make_shared<const Source>(std::move(source))).first->second;
  } catch (const BadValue& error) {
    throw InvalidInput(named_at, "", error.what());
  }
}

std::shared_ptr<const Source> NamedFiles::open(const std::filesystem::path& path, const Position& named_at,
                                               int depth) {
  std::shared_ptr<const Source> source = find(path, named_at, depth);
  if (std::error_code missing; !source)
    throw InvalidInput(
        named_at, "",
        fmt::format("this needs the file {}, which is {}", printable(path.lexically_normal().string()),
                    std::filesystem::exists(path, missing) ? "a folder, a pipe or a device" : "missing"));
  return source;
}

std::vector<std::filesystem::path> NamedFiles::paths() const {
  std::vector<std::filesystem::path> all(other_paths_.begin(), other_paths_.end());
  for (const auto& [path, source] : read_) all.push_back(path);
  return all;
}

std::vector<std::filesystem::path> NamedFiles::stale_configs() const {
  std::vector<std::filesystem::path> stale;
  for (const auto& [path, source] : read_) {
    const bool is_config =
        path.extension() == ".yaml" || path.extension() == ".yml" || path.extension() == ".toml";
    const auto ends_it = [&name = path.native()](const std::string& end) { return name.ends_with(end); };
    if (is_config && std::ranges::any_of(written_, ends_it)) stale.push_back(path);
  }
  return stale;
}

}  // namespace sim
