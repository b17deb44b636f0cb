#include "scenarios/measured_cases.h"

#include "scenarios/format/keys.h"

namespace sim {
namespace {

double positive(const Field& field) { return number_between(field, 1e-9, 1e12); }

std::vector<std::string> texts(const Field& field) {
  std::vector<std::string> all;
  for (const Field& item : field.items()) all.push_back(item.text());
  return all;
}

const Keys<Measurement>& measurement_keys() {
  using M = Measurement;
  static const Keys<M> counters{
      {{"allocated"}, [](const Field& field, M& m) { m.allocated_gib = positive(field); }},
      {{"reserved"}, [](const Field& field, M& m) { m.reserved_gib = positive(field); }},
  };
  static const Keys<M> keys{
      value_key({"fits"}, &M::fits),
      value_key({"problem"}, &M::problem),
      {{"refused"}, [](const Field& field, M& m) { m.refused = texts(field); }},
      {{"step_s"}, [](const Field& field, M& m) { m.step_seconds = positive(field); }},
      value_key({"order_only"}, &M::order_only),
      {{"rpcs_s"},
       [](const Field& field, M& m) {
         for (const Field& rpc : field.entries())
           rpc.attempt([&] { m.rpc_seconds.emplace_back(rpc.key(), positive(rpc)); });
       }},
      {{"with_sync"}, [](const Field& field, M& m) { m.with_sync = texts(field); }},
      {{"kv_cache_gib"}, [](const Field& field, M& m) { m.kv_cache_gib = positive(field); }},
      {{"memory_gib"}, [](const Field& field, M& m) { read_keys(field, counters, m); }},
  };
  return keys;
}

const Keys<MeasuredCase>& case_keys() {
  using C = MeasuredCase;
  static const Keys<C> keys{
      value_key({"id"}, &C::id),
      value_key({"group"}, &C::group),
      value_key({"source"}, &C::source),
      // These two are for the reader.
      {{"software"}},
      {{"note"}},
      {{"measured"},
       [](const Field& field, C& c) {
         c.measured_at = field.position();
         read_keys(field, measurement_keys(), c.measured);
       }},
      {{"scenario"}, [](const Field& field, C& c) { c.scenario = field.node(); }},
  };
  return keys;
}

}  // namespace

int rpc_named(const std::string& name, const Scenario& scenario, const MeasuredCase& run) {
  std::vector<std::string> names;
  for (const Rpc& rpc : scenario.rpcs) {
    if (rpc.name == name) return static_cast<int>(names.size());
    names.push_back(rpc.name);
  }
  throw InvalidInput(run.measured_at, "measured",
                     fmt::format("there is no RPC named {}; {}", in_quotes(name), suggest(name, names)));
}

std::vector<MeasuredCase> read_measured_cases(const Node& document) {
  if (!document.is_list() || document.items.empty()) {
    throw InvalidInput(document.position, "",
                       "expected a list of cases, each with id, measured and scenario");
  }
  Diagnostics diagnostics;
  std::vector<MeasuredCase> cases;
  for (const Field& item : Field(document, diagnostics).items()) {
    item.attempt([&] {
      read_keys(item, case_keys(), cases.emplace_back());
      require_keys(item, {"id", "measured", "scenario"});
    });
  }
  diagnostics.throw_errors();
  return cases;
}

}  // namespace sim
