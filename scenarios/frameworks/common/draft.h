// A scenario as an importer writes it: short, and open about what it could not know.
#pragma once

#include <span>

#include "models/architecture/shape.h"
#include "scenarios/frameworks/common/import.h"
#include "scenarios/frameworks/common/settings.h"
#include "scenarios/stream.h"
#include "sim/base/quantity.h"

namespace sim {

struct MeanAndCap {
  int mean = 0;
  int cap = 0;
};

/// A setting that cannot be switched off is set out of reach. No replay meets a limit of so many versions, so
/// it is imported as none.
inline constexpr int kVersionsOutOfReach = 100'000;

class Draft {
 public:
  /// It refers to its arguments.
  Draft(std::string_view framework, Settings& settings, const ImportOptions& options);

  /// The map at the top level with that key.
  Node& section(std::string_view key) { return *document_.find(key); }
  /// Unless --set gives `path`, lists it as assumed.
  void assume(std::string_view path, const std::string& what);
  /// Takes this preset in place of the usual device. With a `reason` it is still listed as assumed.
  void set_device(const std::string& preset, const std::string& reason = "");
  /// Gives the memory of the device, with --set, if that is a preset.
  std::optional<Bytes> device_memory() const;
  /// The release that the importer's flag chooses, or else `--set software`. Throws InvalidInput.
  std::optional<Release> chosen_release() const;
  /// A note that is there already is not repeated.
  void note(std::string what);
  /// For this reason the framework would stop the job, or run it wrongly.
  void expect_refusal(std::string why) { refusals_.push_back(std::move(why)); }
  void keep_unstated(const std::string& key, const std::string& value);
  void list_as_not_modelled(const std::string& key, const std::string& value);
  /// The framework has no such key. `consequence` says what it does then, or which key may be meant.
  void list_as_unknown(const std::string& key, const std::string& consequence);

  /// From --set, from the config.json at the key's path, or from the model that the path names. Throws
  /// InvalidInput.
  ModelShape add_model(const std::string& role, const std::string& path_key, Head head, int lora_rank);
  /// A log shows this config.json for the model at that key's path. It is used if nothing else tells the
  /// shape, and passed over if it cannot be read.
  void offer_config(const std::string& path_key, const std::string& json);
  /// The model must have been added.
  void set_model_key(const std::string& role, std::initializer_list<std::string_view> path, Node value);
  /// With means that are assumed, unless every response runs to its cap.
  void set_lengths(int longest_prompt, int longest_response, bool responses_are_fixed);
  /// Makes each sample an episode. No config tells how long a tool takes, so that is assumed.
  void set_turns(MeanAndCap turns, MeanAndCap tool_result);
  /// The `max` that --set gives to these lengths of the workload. Throws InvalidInput.
  std::optional<int> chosen_longest(std::string_view key) const;
  /// Of supervised examples, which count as responses to an empty prompt.
  void set_example_lengths(int longest);
  /// Writes `algorithm` if it gives just these stages of RPCs, and else `rpcs`. Each entry is a name and its
  /// role.
  void set_rpcs(std::string_view algorithm,
                const std::vector<std::vector<std::pair<std::string, std::string>>>& stages);
  /// This comes after set_rpcs. It writes `ahead`, and the other keys that are not at their defaults.
  void set_stream(const Stream& stream);

  /// Its document has --set applied. Throws InvalidInput.
  Imported finished() const;

 private:
  Node document() const;
  std::vector<std::string> comments() const;
  std::vector<std::string> caveats() const;
  /// Null unless --set gives that path, or a single value above it.
  const Node* given_at(std::string_view path) const;
  void assume_lengths(const std::string& key, int longest, int cap_over_mean);
  Node model_at(const std::string& role, const std::string& path_key);

  Settings& settings_;
  const ImportOptions& options_;
  Node given_;  ///< What --set gives.
  Node document_;
  std::map<std::string, Node> model_of_path_;
  std::map<std::string, ModelShape> printed_shape_of_path_;
  std::vector<std::string> assumed_;
  std::vector<std::string> notes_;
  std::vector<std::string> not_modelled_;
  std::vector<std::string> unknown_;
  std::vector<std::string> refusals_;
  std::vector<std::string> unstated_;
};

/// Gives the first device of each pool, on nodes of `node` devices. A pool takes the first place in which it
/// spans no more nodes than it must.
std::vector<int> first_devices_of_pools(std::span<const int> sizes, int node);

/// "0-7".
Node range_node(int first, int count);
/// Sets the key unless `value` is the format's default for it.
void set_unless(Node& entry, std::string_view key, std::int64_t value, std::int64_t usual);
/// Whether `key` has any of `parts`, each of which may begin with ^ or end with $.
bool mentions(std::string_view key, std::initializer_list<std::string_view> parts);

}  // namespace sim
