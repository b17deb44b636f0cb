// Finds the files that a script names. The job runs elsewhere, so they are looked for from the launch file.
#pragma once

#include "scenarios/frameworks/common/named_files.h"
#include "scenarios/frameworks/common/shell/context.h"

namespace sim::shell {

/// Gives the file at a path that is relative to the unknown folder in which the job starts. That is taken to
/// be the launch file's, or the nearest above it that has the file. The path is empty if none has.
std::filesystem::path find_from(const Source& launch_file, const std::filesystem::path& relative);
/// Gives the file at an absolute path of another machine, in the tree that the launch file stands in: for
/// /root/repo/scripts/a.sh, the nearest scripts/a.sh. The path is empty if there is none.
std::filesystem::path find_moved(const Source& launch_file, const std::filesystem::path& absolute);

class ScriptFiles {
 public:
  ScriptFiles(Context& context, NamedFiles& files);

  /// This is the value of PWD when the script starts.
  const std::string& first_folder() const { return first_folder_; }
  /// Gives `path` from the root, or from the mark of an unknown folder.
  std::string absolute(const std::string& path);

  /// Gives null if it is missing, or if its name or its text is unknown. Throws InvalidInput past a limit.
  std::shared_ptr<const Source> open(const std::string& path, int depth);
  /// Says whether a script that is tested for is here. If not, the test counts as a guard of its use.
  bool is_surely_a_script(const std::string& path);
  bool is_guarded(const std::string& path) { return guarded_.contains(absolute(path)); }
  /// Says whether the file is one of those that only set up a shell or a toolkit, such as ~/.bashrc.
  static bool sets_up_the_machine(const std::string& path);

  /// Remembers what the script writes, so that an older file of that name is not read in its place.
  void write(const std::string& path, const std::string& text, bool appends);
  /// Makes the file's text unknown from here on.
  void spoil(const std::string& path);
  /// Gives the text that the script has written there, or null.
  const std::string* written(const std::string& path);
  const std::map<std::string, std::string>& all_written() const { return written_; }

  /// Gives "line 3", and the file's name if it is not the launch file.
  std::string place() const;
  void note(const std::string& text);
  const std::vector<std::string>& notes() const { return notes_; }

 private:
  std::filesystem::path locate(const std::string& path);

  Context& context_;
  NamedFiles& files_;
  std::shared_ptr<const Source> launch_file_;
  std::string first_folder_;
  std::set<std::string> guarded_;
  std::map<std::string, std::string> written_;
  std::vector<std::string> notes_;
};

}  // namespace sim::shell
