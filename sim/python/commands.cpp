// The module sim._core: each function of sim/api, from plain values to the text of its JSON. The package
// beside it gives them their Python form. Every function runs without the interpreter's lock.
#include <pybind11/stl.h>
#include <pybind11/stl/filesystem.h>

#include "sim/api/analyze.h"
#include "sim/api/calibrate.h"
#include "sim/api/check.h"
#include "sim/api/compare.h"
#include "sim/api/export.h"
#include "sim/api/fit.h"
#include "sim/api/import.h"
#include "sim/api/init.h"
#include "sim/api/list.h"
#include "sim/api/memory.h"
#include "sim/api/report.h"
#include "sim/api/run.h"
#include "sim/api/saved_sweep.h"
#include "sim/api/sweep.h"
#include "sim/api/validate.h"
#include "sim/base/output_file.h"
#include "sim/python/strategy.h"

namespace sim::python {
namespace {

namespace py = pybind11;
using api::Input;
using api::OutputPath;
using api::ScenarioInput;
using Texts = std::vector<std::string>;
using Variables = std::map<std::string, std::string>;
using Count = std::optional<std::int64_t>;

/// It gathers what one call says. Python may interrupt it at any time, and reads it once the call has ended.
struct Call {
  Texts warnings;
  Texts notes;
  std::atomic<bool> interrupted = false;

  api::Monitor monitor() {
    return {.on_warning = [this](const std::string& text) { warnings.push_back(text); },
            .on_note = [this](const std::string& text) { notes.push_back(text); },
            .interrupted = &interrupted};
  }
};

/// Names the option in the message of a value that `parse` refuses.
template <class Parse>
auto parsed_option(std::string_view option, Parse parse) {
  try {
    return parse();
  } catch (const BadValue& error) {
    throw api::BadOption(option, error.what());
  }
}

api::SearchMethod make_method(std::optional<std::string> strategy,
                              const std::optional<py::function>& function,
                              std::vector<std::filesystem::path> plugins, std::optional<double> budget,
                              Count evaluations, std::int64_t seed, Texts keep, const std::string& objective,
                              std::optional<double> headroom) {
  api::SearchMethod method{
      .strategy = std::move(strategy),
      .plugins = std::move(plugins),
      .budget = budget ? std::optional(Seconds(*budget)) : std::nullopt,
      .evaluations = evaluations,
      .seed = seed,
      .keep = std::move(keep),
      .objective = parsed_option("objective", [&] { return parse_enum<search::Objective>(objective); }),
      .headroom = headroom};
  if (function) method.own_strategy = strategy_calling(method.strategy.value_or(""), *function);
  return method;
}

void translate_error(
    std::exception_ptr error) {  // NOLINT(performance-unnecessary-value-param): pybind11's type.
  const auto raise = [](const char* name, const std::exception& cause) {
    PyErr_SetString(py::module_::import("sim.errors").attr(name).ptr(), cause.what());
  };
  try {
    std::rethrow_exception(std::move(error));
  } catch (const InvalidInput& cause) {
    raise("InvalidInput", cause);
  } catch (const BadValue& cause) {
    raise("InvalidInput", cause);
  } catch (const WriteError& cause) {
    raise("WriteError", cause);
  }
}

void bind_values(py::module_& module) {
  py::class_<Input>(module, "Input").def_static("file", &Input::file).def_static("text", &Input::text);
  py::class_<ScenarioInput>(module, "Scenario").def(py::init<Input, Texts>());
  py::class_<api::SearchMethod>(module, "SearchMethod").def(py::init(&make_method));
  py::class_<Call>(module, "Call")
      .def(py::init())
      .def_readonly("warnings", &Call::warnings)
      .def_readonly("notes", &Call::notes)
      .def("interrupt", [](Call& call) { call.interrupted = true; });
}

template <class Function>
void define(py::module_& module, const char* name, Function function) {
  module.def(name, function, py::call_guard<py::gil_scoped_release>());
}

void bind_scenario_commands(py::module_& module) {
  define(module, "run", [](Call& call, const ScenarioInput& scenario, const OutputPath& trace) {
    const api::RunResult result = api::run({scenario, trace}, call.monitor());
    if (!result.simulation.trace_note().empty()) call.notes.push_back(result.simulation.trace_note());
    return to_json(result.json());
  });
  define(module, "check", [](Call& call, const ScenarioInput& scenario) {
    const api::CheckResult result = api::check({scenario}, call.monitor());
    return std::pair(to_json(result.json()), to_json(result.resolved()));
  });
  define(module, "memory",
         [](Call& call, const ScenarioInput& scenario, const std::optional<std::string>& rpc) {
           return to_json(api::memory({scenario, rpc}, call.monitor()).json());
         });
  define(module, "fit", [](Call& call, const ScenarioInput& scenario, const OutputPath& output) {
    return to_json(api::fit({scenario, output}, call.monitor()).json());
  });
  define(module, "search",
         [](Call& call, const ScenarioInput& scenario, const api::SearchMethod& method, std::int64_t top,
            Count threads, const OutputPath& output) {
           const api::SearchResult result =
               api::search({scenario, method, top, threads, output}, call.monitor());
           if (result.write_error) std::rethrow_exception(result.write_error);
           return std::pair(to_json(result.json()), result.yaml());
         });
  define(module, "sweep",
         [](Call& call, const ScenarioInput& scenario, const Texts& vary,
            const std::optional<api::SearchMethod>& method, Count threads, const OutputPath& output) {
           const SweepGrid grid = parsed_option("vary", [&] { return SweepGrid(vary); });
           return to_json(api::sweep({scenario, grid, method, threads, output}, call.monitor()).json());
         });
  define(module, "compare", [](Call& call, const std::vector<Input>& inputs, const Texts& overrides) {
    return to_json(api::compare({inputs, overrides}, call.monitor()).json());
  });
}

void bind_framework_commands(py::module_& module) {
  define(module, "import_job",
         [](Call& call, const std::string& framework, const Input& input, const Texts& arguments,
            const Variables& environment, const Texts& overrides, const OutputPath& output) {
           return api::import_job({.framework = framework,
                                   .input = input,
                                   .arguments = arguments,
                                   .environment = environment,
                                   .overrides = overrides,
                                   .output = output},
                                  call.monitor())
               .yaml;
         });
  define(module, "export_plan",
         [](Call& call, const ScenarioInput& scenario, const std::string& framework, const OutputPath& output,
            const std::optional<Input>& against, const Variables& environment) {
           return api::export_plan({scenario, framework, output, against, environment}, call.monitor());
         });
  define(module, "calibrate",
         [](Call& call, const ScenarioInput& scenario, const Input& measured, bool is_log, Count until,
            const OutputPath& output) {
           api::CalibrateOptions options{
               .scenario = scenario, .measured = api::CasesInput{measured}, .output = output};
           if (is_log) options.measured = api::LogInput{measured, until};
           const api::CalibrateResult result = api::calibrate(options, call.monitor());
           return std::pair(to_json(result.json()), result.yaml());
         });
  define(module, "calibrate_log",
         [](Call& call, const Input& log, Count until, const Variables& environment, const Texts& overrides,
            const OutputPath& output) {
           const api::CalibrateResult result = api::calibrate_log(
               {.log = {log, until}, .environment = environment, .overrides = overrides, .output = output},
               call.monitor());
           return std::pair(to_json(result.json()), result.yaml());
         });
  define(module, "validate",
         [](Call& call, const std::vector<Input>& cases, const Texts& overrides,
            const std::optional<Input>& constants) {
           return to_json(api::validate({cases, overrides, constants}, call.monitor()).json());
         });
}

void bind_file_commands(py::module_& module) {
  define(module, "analyze", [](const Input& trace) { return to_json(api::analyze({trace}).json()); });
  define(module, "report", [](const Input& input, const OutputPath& output) {
    return api::report({input, output});
  });
  define(module, "export_perfetto", [](const Input& trace, const OutputPath& output) {
    return api::export_perfetto({trace, output});
  });
  define(module, "export_csv", [](const Input& trace, const OutputPath& output) {
    std::vector<std::tuple<std::string, std::string, Texts>> files;
    for (CsvFile& file : api::export_csv({trace, output}))
      files.emplace_back(std::move(file.name), std::move(file.text), std::move(file.text_columns));
    return files;
  });
  define(module, "read_sweep",
         [](const Input& input) { return to_json(api::sweep_json(api::open_sweep(input))); });
  define(module, "init", [](const std::string& algorithm, const OutputPath& output) {
    return api::init({algorithm, output});
  });
  define(module, "schema", [] { return to_json(api::schema()); });
  define(module, "built_in", [](const std::string& topic, const std::vector<std::filesystem::path>& plugins) {
    const auto chosen = parsed_option("topic", [&] { return parse_enum<api::Topic>(topic); });
    return to_json(api::list({chosen, plugins}).json());
  });
}

void bind_all(py::module_& module) {
  module.attr("version") = api::version();
  py::register_local_exception_translator(translate_error);
  bind_values(module);
  bind_strategy(module);
  bind_scenario_commands(module);
  bind_framework_commands(module);
  bind_file_commands(module);
}

}  // namespace
}  // namespace sim::python

PYBIND11_MODULE(_core, module) { sim::python::bind_all(module); }
