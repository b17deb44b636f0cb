#include <numeric>

#include "scenarios/format/sections.h"
#include "scenarios/lengths_file.h"
#include "sim/base/document/source.h"

namespace sim {
namespace {

constexpr int kMostRepeats = 1 << 16;

void read_observed(const Field& field, Lengths& lengths) {
  for (const Field& item : field.items()) {
    item.attempt([&] { lengths.observed.push_back(static_cast<int>(item.count(1, kLongestLength))); });
  }
  if (field.ok() && lengths.observed.empty()) throw BadValue("list at least one length");
}

/// A mean need not be whole, but is a token count too, so it may be written as 2k.
void read_mean(const Field& field, Lengths& lengths) {
  const bool in_k = lower_case(trim(field.text())).ends_with('k');
  lengths.mean =
      in_k ? static_cast<double>(field.count(1, kLongestLength)) : number_between(field, 1, kLongestLength);
}

Key<Lengths> spread_key() {
  KeyInfo info{"spread", "the usual shape", "standard deviation of log length, where there is no `at_max`"};
  info.form = {ValueForm::Kind::number, 0, Lengths::kWidestSpread};
  return {info,
          [](const Field& field, Lengths& lengths) {
            lengths.spread = number_between(field, 0, Lengths::kWidestSpread);
          },
          [](const Lengths& lengths) { return lengths.spread ? Node::real(*lengths.spread) : Node(); }};
}

const Keys<Lengths>& length_keys() {
  static const Keys<Lengths> keys{
      {{"mean", "required", "mean length, after the cut at `max`"},
       read_mean,
       [](const Lengths& lengths) { return Node::real(lengths.mean); }},
      count_key({"max", "required", "where lengths are cut off"}, &Lengths::max, 1, kLongestLength),
      {{"at_max", "none", "the share cut off at `max`; it decides the spread"},
       [](const Field& field, Lengths& lengths) { lengths.at_max = number_between(field, 0, 1); },
       [](const Lengths& lengths) { return lengths.at_max ? Node::real(*lengths.at_max) : Node(); }},
      spread_key(),
      {{"file", "none", "instead of the above, observed lengths: one a line, or a CSV column"}},
      {{"column", "the one named like the key", "the column of `file` to read"}},
      {{"observed", "none", "instead of `file`, the lengths as a list"}, read_observed},
  };
  return keys;
}

void check_summary(const Field& field, const Lengths& lengths) {
  if (lengths.mean > lengths.max) {
    field.at({"mean"}).error(
        fmt::format("{} is above max, {}; the mean is taken after the cut", lengths.mean, lengths.max));
  } else if (lengths.at_max &&
             (lengths.is_fixed() ? *lengths.at_max < 1 : *lengths.at_max * lengths.max >= lengths.mean)) {
    field.at({"at_max"})
        .error(fmt::format(
            "a share of {} at {} cannot give a mean of {}; use {}", *lengths.at_max, lengths.max,
            lengths.mean,
            lengths.is_fixed() ? "1" : fmt::format("less than {:.3g}", lengths.mean / lengths.max)));
  }
  if (lengths.at_max && *lengths.at_max > 0 && field.has("spread"))
    field.at({"spread"}).warn("has no effect: at_max decides the spread");
}

Lengths read_lengths(const Field& field) {
  if (!field.node().is_map()) return Lengths::fixed(static_cast<int>(field.count(0, kLongestLength)));
  Lengths lengths;
  read_keys(field, length_keys(), lengths);
  const auto file = field.find("file");
  if (!file && !field.has("observed")) {
    require_keys(field, {"mean", "max"});
    if (field.has("column")) field.at({"column"}).error("there is no file to take a column from");
    if (field.ok()) check_summary(field, lengths);
    return lengths.is_fixed() ? Lengths::fixed(lengths.max) : lengths;
  }
  for (const Field& other : field.entries()) {
    const bool belongs = file ? other.key() == "file" || other.key() == "column" : other.key() == "observed";
    if (!belongs && other.ok()) other.error("observed lengths are used as they are; remove this key");
  }
  if (file && field.ok()) {
    const auto column = field.find("column");
    file->attempt([&] {
      lengths.observed = parse_lengths(read_source(path_in(*file)),
                                       column ? std::optional(column->text()) : std::nullopt, field.key());
    });
  }
  if (lengths.observed.empty()) return lengths;
  std::sort(lengths.observed.begin(), lengths.observed.end());
  lengths.max = lengths.observed.back();
  lengths.mean = std::accumulate(lengths.observed.begin(), lengths.observed.end(), 0.0) /
                 static_cast<double>(lengths.observed.size());
  return lengths.is_fixed() ? Lengths::fixed(lengths.max) : lengths;
}

/// Observed lengths are written out, so that a resolved scenario needs no other file.
Node write_lengths(const std::optional<Lengths>& lengths) {
  if (!lengths) return {};
  if (lengths->is_fixed()) return Node::integer(lengths->max);
  if (lengths->observed.empty()) {
    Node summary = write_keys(length_keys(), *lengths);
    if (lengths->at_max.value_or(0) > 0) summary.erase("spread");
    return summary;
  }
  Node observed = Node::list();
  for (const int length : lengths->observed) observed.items.push_back(Node::integer(length));
  return Node::map({{"observed", std::move(observed)}});
}

Key<Workload> lengths_key(const KeyInfo& info, std::optional<Lengths> Workload::*member) {
  return {info, [=](const Field& field, Workload& workload) { workload.*member = read_lengths(field); },
          [=](const Workload& workload) { return write_lengths(workload.*member); }};
}

Key<Workload> episode_lengths_key(const KeyInfo& info, Lengths Workload::*member, int least) {
  return {info,
          [=](const Field& field, Workload& workload) {
            Lengths lengths = read_lengths(field);
            if (!field.ok()) return;
            if (lengths.max < least) throw BadValue("use {} or more", least);
            workload.*member = std::move(lengths);
          },
          [=](const Workload& workload) { return write_lengths(workload.*member); }};
}

const Keys<Latency>& latency_keys() {
  static const Keys<Latency> keys{
      value_key({"mean", "required", "mean latency, after the cut at `max`"}, &Latency::mean),
      value_key({"max", "required", "the timeout"}, &Latency::max),
  };
  return keys;
}

void read_tool_time(const Field& field, Workload& workload) {
  Latency& latency = workload.tool_time;
  if (!field.node().is_map()) {
    latency.mean = latency.max = parse_duration(field.text());
    return;
  }
  read_keys(field, latency_keys(), latency);
  require_keys(field, {"mean", "max"});
  if (field.ok() && latency.mean > latency.max)
    field.at({"mean"}).error("this is above max; the mean is taken after the cut");
}

Node write_tool_time(const Workload& workload) {
  const Latency& latency = workload.tool_time;
  return latency.mean == latency.max ? encode(latency.max) : write_keys(latency_keys(), latency);
}

const Keys<Workload>& workload_keys() {
  using W = Workload;
  static const Keys<W> keys{
      {{"iterations", "32", "RL steps replayed; enough that start-up does not sway the result"}},
      {{"total_steps", "none", "steps of the whole run, whose time and cost are then given"}},
      count_key({"prompts", "required to estimate", "prompts a step"}, &W::prompts, 1, kMostSequences),
      count_key({"samples_per_prompt", "1; 2 for `dpo`", "sequences a step are `prompts` times this"},
                &W::samples_per_prompt, 1, kMostSequences),
      count_key({"minibatches", "1", "optimizer steps that a train RPC takes in an epoch"}, &W::minibatches,
                1, kMostSequences),
      count_key({"epochs", "1", "passes of a train RPC over the batch"}, &W::epochs, 1, 256),
      lengths_key({"prompt_length", "required to estimate", "a count, or a map of lengths"},
                  &W::prompt_length),
      lengths_key(
          {"response_length", "required to estimate", "the same; for plain training, the sequence length"},
          &W::response_length),
      {{"images",
        "0, with a warning if a model has a vision tower",
        "images in the mean prompt",
        {ValueForm::Kind::number, 0, kMostRepeats}},
       [](const Field& field, W& workload) { workload.images = number_between(field, 0, kMostRepeats); },
       [](const W& workload) { return workload.images ? Node::real(*workload.images) : Node(); }},
      count_key({"image_tokens", "required with images",
                 "tokens that the mean image becomes; `prompt_length` includes them"},
                &W::image_tokens, 1, kLongestLength),
      number_key({"length_correlation", "0.8", "of log response length, between the samples of a prompt"},
                 &W::length_correlation, 0, 1),
      number_key(
          {"filtered", "0", "share of finished groups that are rejected and replaced, as by DAPO; below 1"},
          &W::filtered, 0, 1),
      episode_lengths_key({"turns", "1",
                           "the model's turns in an episode, among which its response is split: a count, or "
                           "a map as of lengths"},
                          &W::turns, 1),
      episode_lengths_key(
          {"tool_length", "0", "tokens of the tool's result between two turns: a count, or a map of lengths"},
          &W::tool_length, 0),
      {{"tool_time", "0", "latency of a tool call: a time, or a map"}, read_tool_time, write_tool_time},
      limit_key({"tool_concurrency", "`unlimited`", "tool calls at once; the rest queue in order"},
                &W::tool_concurrency, 1),
      count_key({"rounds", "1", "in an RPC's own workload only: the same as its `rounds`"}, &W::rounds, 1,
                kMostRepeats),
      {{"seed", "0", "which sequence gets which length; a file gives the same result on every run"}},
  };
  return keys;
}

void check_images(const Field& field, const Workload& workload) {
  const auto [count, tokens] = workload.images_of_a_prompt();
  if (count == 0) {
    if (field.has("image_tokens")) field.at({"image_tokens"}).warn("has no effect: prompts have no images");
  } else if (tokens == 0) {
    require_keys(field, {"image_tokens"}, "with images");
  } else if (workload.prompt_length && count * tokens > workload.prompt_length->mean) {
    field.at({"prompt_length"})
        .error(fmt::format(
            "a prompt's length includes its {:g} x {} tokens of images; use a mean of {:g} or more", count,
            tokens, count * tokens));
  }
}

void check_size(const Field& field, const Workload& workload) {
  if (!field.ok()) return;
  check_images(field, workload);
  if (workload.filtered == 1) {
    field.at({"filtered"}).error("no group would ever be trained; use less than 1");
  } else if (std::int64_t{workload.turns.max - 1} * workload.tool_length.max > kLongestLength) {
    field.at({"tool_length"})
        .error(fmt::format("an episode's tools may give no more than {} tokens in all", kLongestLength));
  } else if (workload.sequences() > kMostSequences) {
    field.at({"prompts"})
        .error(fmt::format("{} sequences a step is too many; the limit is {}", workload.sequences(),
                           kMostSequences));
  } else if (workload.prompt_length && workload.response_length && workload.longest_sequence() == 0) {
    field.at({"response_length"}).error("prompts and responses are both empty; give one a length");
  }
  for (const std::string_view key : {"tool_length", "tool_time", "tool_concurrency"}) {
    const Key<Workload>& known = *find_key(workload_keys(), key);
    if (workload.turns.max == 1 && field.has(key) &&
        to_yaml(known.write(workload)) != to_yaml(known.write({})))
      field.at({key}).warn("has no effect: an episode of one turn calls no tool");
  }
}

}  // namespace

void read_workload(const Field& field, Scenario& scenario) {
  read_keys(field, workload_keys(), scenario.workload);
  if (const auto iterations = field.find("iterations")) {
    iterations->attempt(
        [&] { scenario.iterations = static_cast<int>(iterations->count(1, kMostInstances)); });
  }
  if (const auto steps = field.find("total_steps"))
    steps->attempt([&] { scenario.total_steps = static_cast<int>(steps->count(1, 1'000'000'000)); });
  if (const auto seed = field.find("seed"))
    seed->attempt([&] { scenario.seed = seed->count(0, 1'000'000'000'000'000'000); });
  if (const auto rounds = field.find("rounds"))
    rounds->error("rounds belongs to one RPC; move it under rpcs");
  check_size(field, scenario.workload);
}

void read_rpc_workload(const Field& field, Workload& workload) {
  read_keys(field, workload_keys(), workload);
  for (const std::string_view key : {"iterations", "total_steps", "seed"}) {
    if (const auto shared = field.find(key))
      shared->error("all RPCs share this; move it to the scenario's workload");
  }
  check_size(field, workload);
}

Node write_workload(const Scenario& scenario) {
  Node node = write_keys(workload_keys(), scenario.workload);
  node.erase("rounds");
  node.entries.insert(node.entries.begin(), {"iterations", Node::integer(scenario.iterations)});
  if (scenario.total_steps) node.set("total_steps", Node::integer(*scenario.total_steps));
  node.set("seed", Node::integer(scenario.seed));
  return node;
}

Node write_rpc_workload(const Workload& workload, const Workload& base) {
  Node changed = Node::map();
  Workload as_base = workload;
  as_base.rounds = base.rounds;
  if (as_base == base) return changed;
  for (const Key<Workload>& key : workload_keys()) {
    if (key.write && to_yaml(key.write(as_base)) != to_yaml(key.write(base)))
      changed.set(key.name, key.write(as_base));
  }
  return changed;
}

std::vector<KeySection> workload_sections() {
  return {{"workload", workload_keys()},
          {"workload.LENGTHS", length_keys()},
          {"workload.tool_time", latency_keys()}};
}

}  // namespace sim
