#include <map>

#include "scenarios/format/sections.h"
#include "scenarios/format/stream.h"
#include "sim/base/cycle.h"

namespace sim {
namespace {

const Keys<Rpc>& rpc_keys() {
  static const Keys<Rpc> keys{
      value_key({"type", "required", "`generate`, `infer`, `train` or `host`"}, &Rpc::type),
      {{"model", "required, except for `host`", "a role in `models`; a model has at most one train RPC"}},
      {{"after", "none", "the RPCs of the same iteration that it waits for"}},
      count_key({"staleness", "0", "the most weight versions that a generate or infer RPC may run behind"},
                &Rpc::staleness, 0, 1 << 20),
      {{"stream", "none", "generate runs beside training, as [a stream](streams.md): a map"},
       [](const Field& field, Rpc& rpc) { rpc.stream = read_stream(field); }},
      value_key({"time", "required for `host`", "how long a host RPC, such as a rule-based reward, takes"},
                &Rpc::host_time),
      {{"rounds", "1", "repeats its work in one instance, as DAPO's resampling does"},
       [](const Field& field, Rpc& rpc) { rpc.workload.rounds = static_cast<int>(field.count(1, 1 << 16)); },
       [](const Rpc& rpc) { return Node::integer(rpc.workload.rounds); }},
      {{"workload", "the scenario's",
        "keys of `workload` that differ for this RPC, `iterations`, `total_steps` and `seed` aside"},
       [](const Field& field, Rpc& rpc) { read_rpc_workload(field, rpc.workload); }},
  };
  return keys;
}

/// Names and their indices.
class NameIndex {
 public:
  void add(const std::string& name) {
    index_[name] = static_cast<int>(names_.size());
    names_.push_back(name);
  }
  int find(const Field& field, std::string_view noun) const {
    if (const auto found = index_.find(field.text()); found != index_.end()) return found->second;
    throw BadValue("there is no {} named {}; {}", noun, in_quotes(field.text()),
                   suggest(field.text(), names_));
  }

 private:
  std::vector<std::string> names_;
  std::map<std::string, int> index_;
};

void read_after(const Field& field, const NameIndex& rpcs, Rpc& rpc) {
  for (const Field& item : field.items()) {
    item.attempt([&] {
      const int earlier = rpcs.find(item, "RPC");
      if (std::count(rpc.after.begin(), rpc.after.end(), earlier) > 0)
        throw BadValue("{} is listed twice", in_quotes(item.text()));
      rpc.after.push_back(earlier);
    });
  }
}

void read_rpc(const Field& field, const NameIndex& rpcs, const NameIndex& models, Rpc& rpc) {
  if (trim(rpc.name).empty()) throw BadValue("an RPC needs a name");
  read_keys(field, rpc_keys(), rpc);
  require_keys(field, {"type"});
  if (const auto after = field.find("after")) after->attempt([&] { read_after(*after, rpcs, rpc); });
  if (field.has("rounds") && field.has("workload") && field.at({"workload"}).has("rounds")) {
    field.at({"rounds"}).error("rounds is also in this RPC's workload; keep one of the two");
  }
  if (!field.has("type") || !field.at({"type"}).ok()) return;
  if (rpc.stream && rpc.type != RpcType::generate)
    field.at({"stream"}).error("only a generate RPC has a stream");
  const auto model = field.find("model");
  if (rpc.type != RpcType::host) {
    require_keys(field, {"model"});
    if (model) model->attempt([&] { rpc.model = models.find(*model, "model"); });
    if (const auto time = field.find("time"))
      time->error(fmt::format("only a host RPC has a time; use placement.{}.cost.time", rpc.name));
    return;
  }
  require_keys(field, {"time"}, "of a host RPC");
  if (model) model->error("a host RPC has no model; remove this key");
  if (field.ok() && rpc.host_time == Duration())
    field.at({"time"}).error("an RPC's time must be above 0, such as 2s");
}

void check_one_trainer_each(const Field& field, const Scenario& scenario) {
  std::map<int, std::string> trainers;
  for (const Rpc& rpc : scenario.rpcs) {
    if (rpc.type != RpcType::train || rpc.model < 0) continue;
    if (const auto [other, is_first] = trainers.emplace(rpc.model, rpc.name); !is_first) {
      field.at({rpc.name, "model"})
          .error(fmt::format("{} already trains {}, and a model has at most one train RPC; use "
                             "workload.epochs to train more",
                             other->second, scenario.models[rpc.model].role));
    }
  }
}

void check_no_cycle(const Field& field, const Scenario& scenario) {
  std::vector<std::vector<int>> after;
  after.reserve(scenario.rpcs.size());
  for (const Rpc& rpc : scenario.rpcs) after.push_back(rpc.after);
  const std::vector<int> cycle = find_cycle(after);
  if (cycle.empty()) return;
  std::string listed;
  for (const int rpc : cycle) listed += scenario.rpcs[rpc].name + " after ";
  const std::string& first = scenario.rpcs[cycle.front()].name;
  field.at({first, "after"})
      .error(fmt::format("these RPCs wait for each other in a cycle: {}{}; remove one of the waits", listed,
                         first));
}

}  // namespace

void read_rpcs(const Field& field, Scenario& scenario) {
  const std::vector<Field> entries = field.entries();
  if (entries.empty())
    throw BadValue("a scenario needs at least one RPC, such as train: {{type: train, model: actor}}");
  if (entries.size() > kMostRpcs)
    throw BadValue("{} RPCs is too many; the limit is {}", entries.size(), kMostRpcs);
  NameIndex rpcs;
  NameIndex models;
  for (const Field& entry : entries) rpcs.add(entry.key());
  for (const Model& model : scenario.models) models.add(model.role);
  for (const Field& entry : entries) {
    Rpc& rpc = scenario.rpcs.emplace_back(Rpc{.name = entry.key(), .workload = scenario.workload});
    entry.attempt([&] { read_rpc(entry, rpcs, models, rpc); });
  }
  check_one_trainer_each(field, scenario);
  check_no_cycle(field, scenario);
}

Node write_rpcs(const Scenario& scenario) {
  Node all = Node::map();
  for (const Rpc& rpc : scenario.rpcs) {
    Node node = Node::map({{"type", encode(rpc.type)}});
    const bool host = rpc.type == RpcType::host;
    node.set(host ? "time" : "model",
             host ? encode(rpc.host_time) : Node::text(scenario.models[rpc.model].role));
    Node& after = node.set("after", Node::list());
    for (const int earlier : rpc.after) after.items.push_back(Node::text(scenario.rpcs[earlier].name));
    if (rpc.type == RpcType::generate || rpc.type == RpcType::infer)
      node.set("staleness", Node::integer(rpc.staleness));
    if (rpc.stream) node.set("stream", write_keys(stream_keys(), *rpc.stream));
    if (!host) node.set("rounds", Node::integer(rpc.workload.rounds));
    if (Node own = write_rpc_workload(rpc.workload, scenario.workload); !own.entries.empty())
      node.set("workload", std::move(own));
    all.entries.push_back({rpc.name, std::move(node)});
  }
  return all;
}

std::vector<KeySection> rpc_sections() {
  return {{"rpcs.NAME", rpc_keys()}, {"rpcs.NAME.stream", stream_keys()}};
}

}  // namespace sim
