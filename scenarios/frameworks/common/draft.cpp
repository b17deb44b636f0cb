#include "scenarios/frameworks/common/draft.h"

#include <filesystem>

#include "models/architecture/presets.h"
#include "scenarios/caveats.h"
#include "scenarios/format/algorithms.h"
#include "scenarios/format/sections.h"
#include "scenarios/format/stream.h"
#include "scenarios/frameworks/common/model_names.h"
#include "scenarios/frameworks/common/roles.h"
#include "scenarios/hugging_face.h"
#include "sim/base/document/overrides.h"
#include "sim/base/document/source.h"
#include "topology/device.h"

namespace sim {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kAssumedDevice = "h100-80gb";
// Of the caps. Logs differ widely, which is why these are listed as assumed.
constexpr int kPromptsToCap = 4;
constexpr int kResponsesToCap = 3;
constexpr std::string_view kAssumedLatency = "1s";
constexpr std::string_view kAssumedTimeout = "30s";  // It is that of verl-recipe's ReTool.

Node lengths_node(MeanAndCap lengths) {
  return Node::map({{"mean", Node::integer(lengths.mean)}, {"max", Node::integer(lengths.cap)}});
}

}  // namespace

Node range_node(int first, int count) { return Node::text(Mesh::range(first, count).to_string()); }

std::vector<int> first_devices_of_pools(std::span<const int> sizes, int node) {
  std::vector<int> used;  // By node.
  std::vector<int> firsts;
  for (const int size : sizes) {
    const auto with_room = std::ranges::find_if(used, [&](int taken) { return taken + size <= node; });
    const int index = static_cast<int>(with_room - used.begin());
    firsts.push_back(index * node + (with_room != used.end() ? *with_room : 0));
    if (with_room != used.end()) {
      *with_room += size;
      continue;
    }
    for (int left = size; left > 0; left -= node) used.push_back(std::min(left, node));
  }
  return firsts;
}

void set_unless(Node& entry, std::string_view key, std::int64_t value, std::int64_t usual) {
  if (value != usual) entry.set(key, Node::integer(value));
}

bool mentions(std::string_view key, std::initializer_list<std::string_view> parts) {
  const std::string anchored = fmt::format("^{}$", key);
  return std::any_of(parts.begin(), parts.end(),
                     [&](std::string_view part) { return anchored.find(part) != std::string::npos; });
}

Draft::Draft(std::string_view framework, Settings& settings, const ImportOptions& options)
    : settings_(settings),
      options_(options),
      given_(Node::map()),
      document_(Node::map({{"framework", Node::text(framework)},
                           {"software", Node::map()},
                           {"cluster", Node::map({{"device", Node::text(kAssumedDevice)}})}})) {
  for (const std::string_view key : {"models", "algorithm", "rpcs", "workload", "placement", "calibration"})
    document_.set(key, Node::map());
  for (const std::string& assignment : options.overrides) {
    if (!assignment.ends_with("=null")) apply_override(given_, assignment);
  }
  assume("cluster.device", std::string(kAssumedDevice));
}

const Node* Draft::given_at(std::string_view path) const {
  const Node* node = &given_;
  for (const std::string_view key : split(path, '.')) {
    if (node != nullptr && node->is_map()) node = node->find(key);
  }
  return node;
}

void Draft::assume(std::string_view path, const std::string& what) {
  if (given_at(path) == nullptr) assumed_.push_back(fmt::format("{}: {}", path, what));
}

void Draft::set_device(const std::string& preset, const std::string& reason) {
  section("cluster").set("device", Node::text(preset));
  std::erase_if(assumed_, [](const std::string& line) { return line.starts_with("cluster.device:"); });
  if (!reason.empty()) assume("cluster.device", fmt::format("{}, {}", preset, reason));
}

std::optional<Bytes> Draft::device_memory() const {
  const Node* given = given_at("cluster.device");
  const std::string name =
      lower_case((given != nullptr ? given : document_.find("cluster")->find("device"))->scalar);
  for (const DevicePreset& preset : device_presets()) {
    if (preset.device.preset == name) return preset.device.memory;
  }
  return std::nullopt;
}

std::optional<Release> Draft::chosen_release() const {
  if (options_.release || given_.find("software") == nullptr) return options_.release;
  const Framework& framework = find_framework(document_.find("framework")->scalar);
  Diagnostics diagnostics;
  const Software software = read_software(Field(given_, diagnostics).at({"software"}), framework);
  diagnostics.throw_errors();
  const bool is_chosen = software.date || given_.find("software")->find(framework.name) != nullptr;
  return is_chosen ? std::optional(software.framework) : std::nullopt;
}

void Draft::note(std::string what) {
  if (std::count(notes_.begin(), notes_.end(), what) == 0) notes_.push_back(std::move(what));
}

void Draft::list_as_not_modelled(const std::string& key, const std::string& value) {
  not_modelled_.push_back(fmt::format("{}={}", key, value));
}

void Draft::list_as_unknown(const std::string& key, const std::string& consequence) {
  unknown_.push_back(fmt::format("{}; {}", key, consequence));
}

void Draft::keep_unstated(const std::string& key, const std::string& value) {
  unstated_.push_back(fmt::format("{}={}", key, value));
}

Node Draft::model_at(const std::string& role, const std::string& path_key) {
  const std::string path = settings_.raw(path_key).value_or("");
  const auto folders = {fs::path(settings_.source().folder) / path, fs::path(path)};
  // The job needs these even where --set gives the model, so no output may replace them.
  for (const fs::path& folder : folders) {
    if (!path.empty()) options_.consulted->files.add_path(folder / "config.json");
  }
  const Node* given = given_.find("models") != nullptr ? given_.find("models")->find(role) : nullptr;
  if (given != nullptr && (!given->is_map() || given->find("preset") != nullptr ||
                           given->find("config") != nullptr || given->find("layers") != nullptr)) {
    model_of_path_.try_emplace(path, *given);
    return *given;
  }
  if (model_of_path_.contains(path)) return model_of_path_.at(path);
  if (path.empty())
    throw settings_.error_at(path_key,
                             fmt::format("the model is not named; add --set models.{}=PRESET", role));
  for (const fs::path& folder : folders) {
    if (std::error_code missing;
        !shell::Unknowns::any_in(path) && fs::is_regular_file(folder / "config.json", missing)) {
      const Node whole = Node::text(fs::absolute(folder).lexically_normal().string());
      return Node::map({{"config", whole}, {"name", whole}});
    }
  }
  const std::string name(model_name_in(path));
  if (shell::Unknowns::any_in(name)) throw settings_.unresolved(path_key, name);
  const std::string known_path = shell::Unknowns::any_in(path) ? name : path;
  const auto shaped_as = [&](const ModelShape& preset) {
    Node model = Node::map({{"preset", Node::text(preset.name)}, {"name", Node::text(known_path)}});
    if (const std::optional<Quantization> format = format_named_in(name);
        format && WeightFormats::usual(*format, preset.experts > 0) != preset.quantization) {
      model.set("quantization", Node::text(name_of(*format)));
    } else if (preset_by_name(known_path) == &preset && known_path.find('/') != std::string::npos) {
      model = Node::text(known_path);
    }
    return model;
  };
  if (const ModelShape* preset = preset_by_name(name)) return shaped_as(*preset);
  if (find_in_hub_cache(known_path)) return Node::text(known_path);
  const ModelShape* alike = preset_shaped_like(name);
  if (const auto printed = printed_shape_of_path_.find(path);
      printed != printed_shape_of_path_.end() &&
      (alike == nullptr || !have_one_architecture(*alike, printed->second))) {
    printed->second.name = known_path;
    return model_of_path_[path] = write_model(printed->second);
  }
  if (alike == nullptr) {
    throw settings_.error_at(path_key,
                             fmt::format("{0} is no preset, and there is no config.json at that path; add "
                                         "--set models.{1}.config=PATH or --set models.{1}=PRESET",
                                         in_quotes(name), role));
  }
  assume("models." + role, fmt::format("{} has the shape of {}", name, alike->name));
  return model_of_path_[path] = shaped_as(*alike);
}

ModelShape Draft::add_model(const std::string& role, const std::string& path_key, Head head, int lora_rank) {
  Node model = model_at(role, path_key);
  if (!model.is_map() && (head == Head::value || lora_rank > 0)) model = Node::map({{"preset", model}});
  if (head == Head::value) model.set("head", Node::text("value"));
  set_unless(model, "lora_rank", lora_rank, 0);
  section("models").set(role, model);
  Diagnostics diagnostics;
  ModelShape shape;
  const Field field = Field(document_, diagnostics).at({"models", role});
  field.attempt([&] { shape = read_model(field); });
  diagnostics.throw_errors();
  if (shape.vision && role == "actor") assume("workload.images", "none, though the model has a vision tower");
  return shape;
}

void Draft::offer_config(const std::string& path_key, const std::string& json) {
  try {
    printed_shape_of_path_.emplace(settings_.raw(path_key).value_or(""),
                                   shape_of_config(parse_yaml(decode_source("", json))));
  } catch (const InvalidInput&) {
    return;
  } catch (const BadValue&) {
    return;
  }
}

void Draft::set_model_key(const std::string& role, std::initializer_list<std::string_view> path, Node value) {
  Node& model = *section("models").find(role);
  if (!model.is_map()) model = Node::map({{"preset", model}});
  set_at(model, path, std::move(value));
}

void Draft::assume_lengths(const std::string& key, int longest, int cap_over_mean) {
  const int mean = std::max(1, longest / cap_over_mean);
  section("workload").set(key, lengths_node({mean, longest}));
  assume(fmt::format("workload.{}.mean", key), fmt::format("{}, 1/{} of the cap", mean, cap_over_mean));
}

void Draft::set_lengths(int longest_prompt, int longest_response, bool responses_are_fixed) {
  assume_lengths("prompt_length", longest_prompt, kPromptsToCap);
  if (responses_are_fixed) {
    section("workload").set("response_length", Node::integer(longest_response));
  } else {
    assume_lengths("response_length", longest_response, kResponsesToCap);
  }
}

void Draft::set_turns(MeanAndCap turns, MeanAndCap tool_result) {
  Node& workload = section("workload");
  workload.set("turns", lengths_node(turns));
  workload.set("tool_length", Node::integer(0));
  if (tool_result.cap > 0) workload.set("tool_length", lengths_node(tool_result));
  workload.set("tool_time",
               Node::map({{"mean", Node::text(kAssumedLatency)}, {"max", Node::text(kAssumedTimeout)}}));
  assume("workload.tool_time", fmt::format("{}, and at most {}", kAssumedLatency, kAssumedTimeout));
}

std::optional<int> Draft::chosen_longest(std::string_view key) const {
  const Node* longest = given_at(fmt::format("workload.{}.max", key));
  if (longest == nullptr || !longest->is_scalar()) return std::nullopt;
  try {
    return static_cast<int>(std::clamp<std::int64_t>(parse_count(longest->scalar), 0, kLongestLength));
  } catch (const BadValue& error) {
    throw InvalidInput(longest->position, fmt::format("workload.{}", key), error.what());
  }
}

void Draft::set_example_lengths(int longest) {
  section("workload").set("prompt_length", Node::integer(0));
  assume_lengths("response_length", longest, kResponsesToCap);
}

void Draft::set_rpcs(std::string_view algorithm,
                     const std::vector<std::vector<std::pair<std::string, std::string>>>& stages) {
  Node rpcs = Node::map();
  Node after = Node::list();
  for (const auto& stage : stages) {
    Node names = Node::list();
    for (const auto& [name, role] : stage) {
      const std::string_view type =
          name.starts_with("generate") ? "generate" : (name.starts_with("train") ? "train" : "infer");
      Node& rpc = rpcs.set(name, Node::map({{"type", Node::text(type)}, {"model", Node::text(role)}}));
      if (!after.items.empty()) rpc.set("after", after);
      if (name == "generate_baseline")
        rpc.set("workload", Node::map({{"samples_per_prompt", Node::integer(1)}}));
      names.items.push_back(Node::text(name));
    }
    if (!stage.empty()) after = names;
  }
  document_.set("algorithm", Node::text(algorithm));
  Diagnostics unheard;
  const Node usual = expand_algorithm(Field(document_, unheard).at({"algorithm"}), document_).first;
  const auto is_usual = [&](const Entry& rpc) { return usual.find(rpc.key) != nullptr; };
  if (usual.entries.size() == rpcs.entries.size() &&
      std::all_of(rpcs.entries.begin(), rpcs.entries.end(), is_usual))
    return;
  document_.erase("algorithm");
  section("rpcs") = std::move(rpcs);
}

void Draft::set_stream(const Stream& stream) {
  const Node usual = write_keys(stream_keys(), Stream());
  Node written = write_keys(stream_keys(), stream);
  std::erase_if(written.entries, [&](const Entry& entry) {
    return entry.key != "ahead" && entry.value.scalar == usual.find(entry.key)->scalar;
  });
  set_at(section("rpcs"), {"generate", "stream"}, std::move(written));
}

Imported Draft::finished() const { return {document(), comments(), refusals_, unstated_, caveats()}; }

Node Draft::document() const {
  Node document = document_;
  std::erase_if(document.entries,
                [](const Entry& entry) { return entry.value.is_map() && entry.value.entries.empty(); });
  for (const std::string& assignment : options_.overrides) {
    // A whole model is there already, with its head and its adapters.
    const std::vector<std::string_view> path =
        split(std::string_view(assignment).substr(0, assignment.find('=')), '.');
    if (path.size() != 2 || path.front() != "models" || document.find("models")->find(path.back()) == nullptr)
      apply_override(document, assignment);
  }
  return document;
}

std::vector<std::string> Draft::comments() const {
  std::vector<std::string> lines;
  const auto add = [&](std::string_view heading, const std::vector<std::string>& items) {
    if (!items.empty()) lines.emplace_back(heading);
    for (const std::string& item : items) lines.push_back("  " + printable(item));
  };
  add("Assumed; give the real values with --set, or with `sim calibrate`:", assumed_);
  add("Approximated:", notes_);
  add("Not modelled, though it may affect time or memory:", not_modelled_);
  add("Unknown to the framework:", unknown_);
  add("The framework would refuse it, or run it wrongly:", refusals_);
  return lines;
}

std::vector<std::string> Draft::caveats() const {
  std::vector<std::string> all;
  const auto add = [&](std::string_view kind, const std::vector<std::string>& items) {
    for (const std::string& item : items) all.push_back(fmt::format("{}: {}", kind, printable(item)));
  };
  add("the framework would refuse it, or run it wrongly", refusals_);
  add("unknown to the framework", unknown_);
  add(kNotModelled, not_modelled_);
  add("approximated", notes_);
  return all;
}

}  // namespace sim
