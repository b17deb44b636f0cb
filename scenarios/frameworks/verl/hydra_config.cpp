#include "scenarios/frameworks/verl/hydra_config.h"

namespace sim::verl {
namespace {

namespace fs = std::filesystem;

std::string without_yaml(std::string name) {
  if (name.ends_with(".yaml")) name.resize(name.size() - 5);
  return name;
}

/// The importer knows the defaults of these at each release.
bool is_built_in(std::string_view name) {
  return mentions(name,
                  {"^ppo_trainer$", "^ppo_megatron_trainer$", "^_generated_ppo_trainer$",
                   "^_generated_ppo_megatron_trainer$", "^sft_trainer_engine$", "^fully_async_ppo_trainer$",
                   "^fully_async_ppo_megatron_trainer$", "^one_step_off_ppo_trainer$",
                   "^one_step_off_ppo_megatron_trainer$", "^legacy_reward_impl$"});
}

/// The DAPO recipe is a repository of its own, so its config is read if it is there, and known if it is not.
bool is_of_dapo(std::string_view name) { return name == "dapo_trainer" || name == "dapo_megatron_trainer"; }

bool is_a_group_of_verl(std::string_view group) {
  return mentions(group, {"^actor$", "^ref$", "^rollout$", "^model$", "^critic$", "^data$", "^reward$",
                          "^reward_model$", "^algorithm$", "^distillation$", "^transfer_queue$", "^engine$",
                          "^optim$", "profile", "^model_engine$"});
}

bool is_a_program_of_verl(std::string_view program) {
  return program.empty() || mentions(program, {"^verl.trainer.", "verl/trainer/", "fully_async_policy",
                                               "one_step_off_policy", ".main_dapo$", "main_dapo.py$"});
}

/// Gives the text of `name="..."` in the call of hydra.main, or nothing.
std::string argument_of_main(std::string_view python, std::string_view name) {
  python.remove_prefix(std::min(python.find("hydra.main("), python.size()));
  python = python.substr(0, python.find(')'));
  python.remove_prefix(std::min(python.find(name), python.size()));
  const std::size_t open = python.find_first_of("'\",");
  if (open == std::string_view::npos || python[open] == ',') return "";
  return std::string(python.substr(open + 1, python.find(python[open], open + 1) - open - 1));
}

class ConfigReader {
 public:
  ConfigReader(Input& input, NamedFiles& files) : input_(input), files_(files) {
    // A job starts in a folder that its script does not tell, which is usually the root of its repository.
    constexpr int kMostLevels = 6;
    std::error_code ignored;
    fs::path folder =
        fs::weakly_canonical(fs::absolute(fs::path(input.source->folder) / ".", ignored), ignored);
    for (int level = 0; level < kMostLevels && folder.has_relative_path(); ++level) {
      starts_.push_back(folder);
      folder = folder.parent_path();
    }
    starts_.emplace_back(".");
  }

  void add_chosen(ConfigChoice choice) {
    if (shell::Unknowns::any_in(choice.name))
      throw input_.settings.unresolved("the config's name", choice.name);
    std::string file = choice.program;
    if (!file.ends_with(".py")) {
      std::ranges::replace(file, '.', '/');
      file += ".py";
    }
    if (!is_a_program_of_verl(choice.program)) read_program(file, choice);
    if (choice.name.empty() && mentions(choice.program, {"main_dapo"})) choice.name = "dapo_trainer";
    const std::string name = without_yaml(choice.name);
    if (name.empty()) return;
    if (choice.folder.empty()) choice.folder = "config";
    const bool is_rooted = shell::Unknowns::any_in(choice.folder) || choice.folder.starts_with('/');
    add_folder(is_rooted ? choice.folder : (fs::path(file).parent_path() / choice.folder).string());
    // A recipe's script may stand beside its program, in a copy that has another name.
    if (!is_rooted) folders_.push_back(starts_.front() / choice.folder);
    if (!choice.more_folder.empty()) add_folder(choice.more_folder);
    add_search_path(choice.search_path);
    add_named(name, "", choice.position, 1);
  }

  void add_input(const Node& document) {
    folders_.push_back(starts_.front());
    add_document(document, "", 1);
  }

 private:
  /// Gives where a path may lead. Only the end of one from another machine, or after a variable, can hold
  /// here.
  std::vector<fs::path> places_of(const std::string& written) const {
    const fs::path path(written);
    std::vector<fs::path> places;
    if (path.is_absolute() && !shell::Unknowns::any_in(written)) places.push_back(path);
    const bool is_rooted = path.is_absolute() || shell::Unknowns::any_in(written);
    constexpr int kMostParts = 32;
    if (std::distance(path.begin(), path.end()) > kMostParts) return places;
    for (auto first = path.begin(); first != path.end(); ++first) {
      fs::path end;
      for (auto part = first; part != path.end(); ++part) end /= *part;
      if (end.is_absolute() || shell::Unknowns::any_in(end.string())) continue;
      for (const fs::path& start : starts_) places.push_back((start / end).lexically_normal());
      if (!is_rooted) break;
    }
    return places;
  }

  void add_folder(const std::string& written) {
    constexpr std::size_t kMostFolders = 32;
    if (named_folders_.size() == kMostFolders) return;
    named_folders_.push_back(input_.settings.unknowns().as_written(written));
    std::ranges::copy(places_of(written), std::back_inserter(folders_));
  }

  void add_search_path(std::string_view list) {
    for (const std::string_view item : split(list, ',')) {
      const std::size_t scheme = item.find("://");
      if (scheme == std::string_view::npos) continue;
      std::string folder(item.substr(scheme + 3, item.find_last_not_of("]'\" ") - scheme - 2));
      if (item.substr(0, scheme).ends_with("pkg")) std::ranges::replace(folder, '.', '/');
      add_folder(folder);
    }
  }

  /// A program names its config in its source, which is read and never run.
  void read_program(const std::string& file, ConfigChoice& choice) {
    const std::string program = input_.settings.unknowns().as_written(choice.program);
    input_.notes.push_back(fmt::format("{} is taken to train as verl's own programs do", program));
    for (const fs::path& place : places_of(file)) {
      const std::shared_ptr<const Source> python = files_.find(place, choice.position, 1);
      if (!python) continue;
      if (choice.name.empty()) choice.name = argument_of_main(python->text, "config_name");
      if (choice.folder.empty()) choice.folder = argument_of_main(python->text, "config_path");
      break;
    }
    if (!choice.name.empty()) return;
    input_.lacks_its_config = true;
    input_.notes.push_back(
        fmt::format("the config that {} names was not found, so verl's defaults stand for it",
                    input_.settings.unknowns().as_written(file)));
  }

  std::shared_ptr<const Source> find(const std::string& name, const Position& position, int depth) {
    for (const fs::path& folder : folders_) {
      if (auto found = files_.find(folder / (name + ".yaml"), position, depth)) return found;
    }
    return nullptr;
  }

  void add_named(const std::string& name, const std::string& package, const Position& position, int depth) {
    constexpr int kMostConfigs = 256;
    if (++configs_ > kMostConfigs)
      throw InvalidInput(position, "", fmt::format("a job may build on at most {} configs", kMostConfigs));
    const std::shared_ptr<const Source> file = is_built_in(name) ? nullptr : find(name, position, depth);
    if (file) {
      const bool is_global = file->text.find("# @package _global_") != std::string::npos;
      return add_document(parse_yaml(file), is_global ? "" : package, depth + 1);
    }
    if (!is_built_in(name) && !is_of_dapo(name))
      throw InvalidInput(
          position, "",
          fmt::format("this builds on the config {}, which is missing from {}; import it from within its "
                      "repository, or import the config that verl prints at start-up",
                      in_quotes(name + ".yaml"),
                      named_folders_.empty() ? "this file's folder" : printable(one_of(named_folders_))));
    input_.entry += ' ' + name;
  }

  /// An entry such as `override rollout@actor_rollout_ref.rollout: name` chooses one config of a group.
  void add_option(const Entry& entry, const std::string& package, int depth) {
    std::string_view key = entry.key;
    const bool is_optional = key.starts_with("optional ");
    key.remove_prefix(key.find_last_of(' ') + 1);
    if (key.starts_with('/')) key.remove_prefix(1);
    const std::string group(key.substr(0, key.find('@')));
    if (entry.value.is_null() || group.starts_with("hydra/")) return;
    const std::string name = fmt::format("{}/{}", group, without_yaml(entry.value.scalar));
    const bool is_verls =
        is_a_group_of_verl(group) &&
        mentions(entry.value.scalar, {"${", "^dp", "^megatron", "^veomni", "^torchtitan", "^fsdp$",
                                      "^legacy_data$", "^hf_model$", "^rollout_correction$"});
    if (is_verls || (is_a_group_of_verl(group) && entry.value.scalar == group)) {
      if (entry.value.scalar == "megatron_actor") input_.entry += " megatron";
      if (group == "model_engine") input_.settings.add_tree(entry.value, group);
    } else if (!is_optional || find(name, entry.key_position, depth)) {
      std::string place(key.substr(key.find('@') + 1));
      std::ranges::replace(place, '/', '.');
      add_named(name, place == "_global_" ? "" : (package.empty() ? place : package + '.' + place),
                entry.key_position, depth);
    }
  }

  void add_own_keys(Node document, const std::string& package) {
    document.erase("defaults");
    document.erase("hydra");
    Settings own(input_.source);
    own.add_tree(document, package);
    for (const std::string& key : own.keys()) {
      input_.keys_of_configs.insert(key);
      input_.given.push_back({key, GivenKey::Needs::nothing});
    }
    input_.settings.add_tree(document, package);
  }

  /// A config's own keys win over those that it builds on, unless `_self_` stands earlier in its list.
  void add_document(const Node& document, const std::string& package, int depth) {
    if (document.is_null()) return;
    if (!document.is_map()) throw InvalidInput(document.position, "", "expected a config, which is a map");
    if (const Node* hydra = document.find("hydra"); hydra != nullptr && hydra->find("searchpath") != nullptr)
      add_search_path(flow_text(*hydra->find("searchpath")));
    const Node* defaults = document.find("defaults");
    bool has_added_own = false;
    for (const Node& base : defaults != nullptr ? std::span(defaults->items) : std::span<const Node>()) {
      for (const Entry& entry : base.entries) add_option(entry, package, depth);
      if (!base.is_scalar()) continue;
      if (base.scalar == "_self_") {
        add_own_keys(document, package);
        has_added_own = true;
        continue;
      }
      std::string name = without_yaml(base.scalar.substr(0, base.scalar.find('@')));
      name.erase(0, name.find_first_not_of('/'));
      // A config in a folder lands in the section of that name, unless it says otherwise.
      std::string place = base.scalar.find('@') != std::string::npos
                              ? base.scalar.substr(base.scalar.find('@') + 1)
                              : fs::path(name).parent_path().string();
      std::ranges::replace(place, '/', '.');
      const bool stays = place.empty() || place == "_here_";
      add_named(name, stays ? package : (place == "_global_" ? "" : place), base.position, depth);
    }
    if (!has_added_own) add_own_keys(document, package);
  }

  Input& input_;
  NamedFiles& files_;
  std::vector<fs::path> starts_;   ///< The job may have started in any of these.
  std::vector<fs::path> folders_;  ///< A config is looked for in these, in order.
  std::vector<std::string> named_folders_;
  int configs_ = 0;
};

}  // namespace

void add_chosen_config(Input& input, ConfigChoice choice, NamedFiles& files) {
  ConfigReader(input, files).add_chosen(std::move(choice));
}

void add_config(Input& input, const Node& document, NamedFiles& files) {
  ConfigReader(input, files).add_input(document);
}

}  // namespace sim::verl
