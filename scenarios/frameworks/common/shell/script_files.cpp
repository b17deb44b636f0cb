#include "scenarios/frameworks/common/shell/script_files.h"

#include "sim/base/text.h"

namespace sim::shell {
namespace {

namespace fs = std::filesystem;

/// Looking for a file costs as much as so many bytes of text.
constexpr std::size_t kWorkOfALookup = 20'000;
constexpr std::size_t kLongestPath = 1024;

bool is_file(const fs::path& path) {
  std::error_code missing;
  return fs::is_regular_file(path, missing);
}

}  // namespace

fs::path find_from(const Source& launch_file, const fs::path& relative) {
  for (fs::path folder = fs::path(path_of(launch_file)).lexically_normal(); folder.has_relative_path();) {
    folder = folder.parent_path();
    if (is_file(folder / relative)) return folder / relative;
  }
  return {};
}

fs::path find_moved(const Source& launch_file, const fs::path& absolute) {
  constexpr std::ptrdiff_t kLongestTail = 8;
  const fs::path whole = absolute.lexically_normal().relative_path();
  const std::vector<fs::path> names(whole.begin(), whole.end());
  for (std::ptrdiff_t count = std::min(std::ssize(names) - 1, kLongestTail); count >= 2; --count) {
    fs::path tail;
    for (const fs::path& name : std::span(names).last(count)) tail /= name;
    if (fs::path found = find_from(launch_file, tail); !found.empty()) return found;
  }
  return {};
}

ScriptFiles::ScriptFiles(Context& context, NamedFiles& files)
    : context_(context),
      files_(files),
      launch_file_(context.source),
      first_folder_(context.environment.contains("PWD") ? context.environment.at("PWD")
                                                        : context.mark("$PWD", "PWD")) {}

std::string ScriptFiles::absolute(const std::string& path) {
  context_.spend(8 * path.size());
  const bool has_root = path.starts_with('/') || Unknowns::length_of_mark(path) > 0;
  std::string whole =
      has_root ? path : context_.element("PWD").value_or(Argument{first_folder_}).text + '/' + path;
  const std::size_t root = Unknowns::length_of_mark(whole);
  if (Unknowns::any_in(whole.substr(root)) || (root > 0 && whole[root] != '/')) return whole;
  std::string rest = fs::path(root > 0 ? '.' + whole.substr(root) : whole).lexically_normal().string();
  if (rest.size() > 1 && rest.ends_with('/')) rest.pop_back();
  if (root == 0) return rest;
  return whole.substr(0, root) + (rest == "." ? "" : '/' + rest);
}

fs::path ScriptFiles::locate(const std::string& path) {
  context_.spend(kWorkOfALookup);
  const std::string whole = absolute(path);
  const bool is_relative = whole.starts_with(first_folder_ + '/');
  const std::string relative = is_relative ? whole.substr(first_folder_.size() + 1) : "";
  if (whole.size() > kLongestPath || Unknowns::any_in(is_relative ? relative : whole)) return {};
  if (path.starts_with('/') && is_file(path)) return is_file(whole) ? whole : path;
  if (whole.starts_with('/') && is_file(whole)) return whole;
  fs::path found;
  if (is_relative) {
    found = find_from(*launch_file_, relative).lexically_normal();
    if (found == (fs::path(path_of(*launch_file_)).parent_path() / relative).lexically_normal()) return found;
  } else if (context_.source->text.find(path.substr(0, path.find('/', path.find('/', 1) + 1))) !=
             std::string::npos) {
    // A path that the script has worked out from its own is simply wrong, and bash would fail on it.
    found = find_moved(*launch_file_, whole);
  }
  if (!found.empty())
    note(fmt::format(
        "{} names {}, for which {} is read", place(), context_.unknowns.as_written(path),
        found.lexically_relative(fs::path(path_of(*launch_file_)).parent_path().lexically_normal())
            .string()));
  return found;
}

std::shared_ptr<const Source> ScriptFiles::open(const std::string& path, int depth) {
  const Position here{context_.source, context_.line, 1};
  if (const std::string* text = written(path)) {
    if (Unknowns::any_in(*text) || depth > NamedFiles::kDeepest) return nullptr;
    return std::make_shared<Source>(Source{context_.unknowns.as_written(path), *text, launch_file_->folder});
  }
  const fs::path found = locate(path);
  return found.empty() ? nullptr : files_.find(found, here, depth);
}

bool ScriptFiles::is_surely_a_script(const std::string& path) {
  const std::string name = path.substr(path.rfind('/') + 1);
  guarded_.insert(absolute(path));
  return (name.ends_with(".sh") || name.find("env") != std::string::npos) && !sets_up_the_machine(path) &&
         written(path) == nullptr && !locate(path).empty();
}

bool ScriptFiles::sets_up_the_machine(const std::string& path) {
  static const std::set<std::string_view> names{".bashrc",  "bashrc",    ".bash_profile", ".profile",
                                                "profile",  ".zshrc",    "activate",      "conda.sh",
                                                "mamba.sh", "setvars.sh"};
  return names.contains(std::string_view(path).substr(path.rfind('/') + 1)) ||
         path.find("/etc/profile.d/") != std::string::npos || path.starts_with("/usr/share/") ||
         path.starts_with("/usr/local/Ascend/") || path.ends_with("/.cargo/env") ||
         path.ends_with("/bin/env");
}

void ScriptFiles::write(const std::string& path, const std::string& text, bool appends) {
  const auto [file, is_new] = written_.try_emplace(absolute(path));
  const std::string_view end = std::string_view(file->first).substr(Unknowns::length_of_mark(file->first));
  if (is_new && end.starts_with('/')) files_.add_written(std::string(end));
  if (!appends) file->second.clear();
  if (appends && is_new)
    file->second = context_.mark("what " + context_.unknowns.as_written(path) + " holds");
  file->second += text;
}

void ScriptFiles::spoil(const std::string& path) {
  write(path, context_.mark("what " + context_.unknowns.as_written(path) + " holds"), false);
}

const std::string* ScriptFiles::written(const std::string& path) {
  const auto file = written_.find(absolute(path));
  return file == written_.end() ? nullptr : &file->second;
}

std::string ScriptFiles::place() const {
  return fmt::format(
      "line {}{}", context_.line,
      context_.source == launch_file_ ? "" : " of " + fs::path(context_.source->name).filename().string());
}

void ScriptFiles::note(const std::string& text) {
  context_.spend(text.size() + 16 * notes_.size());
  if (std::ranges::count(notes_, printable(text)) == 0) notes_.push_back(printable(text));
}

}  // namespace sim::shell
