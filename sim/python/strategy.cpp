#include "sim/python/strategy.h"

#include <pybind11/functional.h>
#include <pybind11/stl.h>

namespace sim::python {
namespace {

namespace py = pybind11;
using search::Search;
using search::Worker;

/// Python may keep a Search or a Worker after its call has returned, and a use of it must then fail cleanly.
template <class Interface>
class Lent {
 public:
  explicit Lent(Interface& lent) : lent_(&lent) {}

  Interface& operator*() const {
    Interface* lent = lent_;
    if (lent == nullptr)
      throw std::runtime_error("this may be used only during the call that it was given to");
    return *lent;
  }
  Interface* operator->() const { return &**this; }
  void take_back() { lent_ = nullptr; }

 private:
  std::atomic<Interface*> lent_;
};

using LentWorker = Lent<Worker>;

struct LentSearch : Lent<Search> {
  using Lent::Lent;

  std::atomic<bool> is_in_a_round = false;

  void refuse_during_a_round(std::string_view method) const {
    if (is_in_a_round) throw std::runtime_error(fmt::format("{} may not be called from a job", method));
  }
};

/// Calls `use`, and then `afterwards`, even if the first throws.
void call_then(const std::function<void()>& use, const std::function<void()>& afterwards) {
  try {
    use();
  } catch (...) {
    afterwards();
    throw;
  }
  afterwards();
}

/// The plain values are the named tuples of sim/strategy.py.
py::object tuple_class(const char* name) { return py::module_::import("sim.strategy").attr(name); }

using PickFields = std::array<int, 5>;
using PlanFields = std::vector<PickFields>;

search::Pick pick_of(const PickFields& fields) {
  return {fields[0], fields[1], fields[2], fields[3], fields[4]};
}

search::Picks picks_of(const PlanFields& plan) {
  search::Picks picks(plan.size());
  std::transform(plan.begin(), plan.end(), picks.begin(), pick_of);
  return picks;
}

template <class Range, class Convert>
py::list list_of(const Range& range, Convert convert) {
  py::list list;
  for (const auto& item : range) list.append(convert(item));
  return list;
}

py::list python_of(const search::Picks& picks) {
  return list_of(picks, [make = tuple_class("Pick")](const search::Pick& pick) {
    return make(pick.shape, pick.first_device, pick.layout, pick.variant, pick.offload);
  });
}

py::object python_of(const search::Score& score) { return tuple_class("Score")(score.cost, score.overflow); }

py::object python_of(const search::Shape& shape) {
  const py::list layouts =
      list_of(shape.layouts, [make = tuple_class("Layout")](const search::Layout& layout) {
        return make(layout.copy, layout.offloads, layout.least_ns);
      });
  return tuple_class("Shape")(shape.devices, list_of(shape.first_devices, std::identity()), layouts);
}

py::object python_of(const search::Candidates& rpc) {
  return tuple_class("Candidates")(
      rpc.name, rpc.model, rpc.depth, rpc.listed, rpc.mesh_leader, rpc.copy_leader,
      list_of(rpc.shapes, [](const search::Shape& shape) { return python_of(shape); }));
}

bool run_round(LentSearch& lent, int jobs, std::int64_t evaluations,
               const std::function<void(int, std::shared_ptr<LentWorker>)>& job) {
  lent.refuse_during_a_round("run_round");
  lent.is_in_a_round = true;
  const py::gil_scoped_release released;
  const auto lend_worker = [&](int index, Worker& worker) {
    const auto lent_worker = std::make_shared<LentWorker>(worker);
    call_then([&] { job(index, lent_worker); }, [&] { lent_worker->take_back(); });
  };
  bool goes_on = false;
  call_then([&] { goes_on = lent->run_round(jobs, evaluations, lend_worker); },
            [&] { lent.is_in_a_round = false; });
  return goes_on;
}

void bind_worker(py::module_& module) {
  using namespace py::literals;
  py::class_<LentWorker, std::shared_ptr<LentWorker>>(module, "Worker")
      .def("keep_going", [](const LentWorker& worker) { return worker->keep_going(); })
      .def("cost_to_beat", [](const LentWorker& worker) { return worker->cost_to_beat(); })
      .def("uniform", [](const LentWorker& worker) { return worker->uniform(); })
      .def(
          "below", [](const LentWorker& worker, std::size_t count) { return worker->below(count); },
          "count"_a)
      .def(
          "evaluate",
          [](const LentWorker& worker, const PlanFields& plan) {
            return python_of(worker->evaluate(picks_of(plan)));
          },
          "plan"_a)
      .def(
          "evaluate_without_syncs",
          [](const LentWorker& worker, const PlanFields& plan, double enough) {
            return python_of(worker->evaluate_without_syncs(picks_of(plan), enough));
          },
          "plan"_a, "enough"_a = search::kNever)
      .def(
          "bound",
          [](const LentWorker& worker, const PlanFields& partial, double enough) {
            return worker->bound(picks_of(partial), enough);
          },
          "partial"_a, "enough"_a = search::kNever)
      .def(
          "is_redundant",
          [](const LentWorker& worker, const PlanFields& partial, int rpc) {
            return worker->is_redundant(picks_of(partial), rpc);
          },
          "partial"_a, "rpc"_a)
      .def(
          "redrawn",
          [](const LentWorker& worker, const PlanFields& plan, int rpc) {
            search::Picks picks = picks_of(plan);
            worker->redraw(picks, rpc);
            return python_of(picks);
          },
          "plan"_a, "rpc"_a);
}

void bind_search(py::module_& module) {
  using namespace py::literals;
  py::class_<LentSearch, std::shared_ptr<LentSearch>>(module, "Search")
      .def("rpcs",
           [](const LentSearch& lent) {
             return list_of(lent->rpcs(), [](const search::Candidates& rpc) { return python_of(rpc); });
           })
      .def(
          "variants",
          [](const LentSearch& lent, int rpc, const PickFields& pick) {
            return list_of(lent->variants(rpc, pick_of(pick)), [](const search::Variant& variant) {
              return tuple_class("Variant")(variant.time_ns, variant.bytes);
            });
          },
          "rpc"_a, "pick"_a)
      .def("run_round", run_round, "jobs"_a, "evaluations"_a, "job"_a.none(false))
      .def("width", [](const LentSearch& lent) { return lent->width(); })
      .def("progress", [](const LentSearch& lent) { return lent->progress(); })
      .def("best", [](const LentSearch& lent) { return python_of(lent->best()); })
      .def("best_score", [](const LentSearch& lent) { return python_of(lent->best_score()); })
      .def("lower_bound", [](const LentSearch& lent) { return lent->lower_bound(); })
      .def(
          "raise_lower_bound",
          [](const LentSearch& lent, double cost) {
            lent.refuse_during_a_round("raise_lower_bound");
            lent->raise_lower_bound(cost);
          },
          "cost"_a)
      .def(
          "setting",
          [](const LentSearch& lent, int rpc, const PickFields& pick, std::string_view key) {
            return lent->setting(rpc, pick_of(pick), key);
          },
          "rpc"_a, "pick"_a, "key"_a)
      .def(
          "layout_that_goes",
          [](const LentSearch& lent, const PlanFields& plan, int rpc) {
            return lent->layout_that_goes(picks_of(plan), rpc);
          },
          "plan"_a, "rpc"_a);
}

}  // namespace

void bind_strategy(py::module_& module) {
  bind_worker(module);
  bind_search(module);
}

search::AnyStrategy strategy_calling(std::string name, const py::function& function) {
  // This wrapper takes the interpreter's lock whenever it is called, copied or destroyed.
  auto call = function.cast<std::function<void(std::shared_ptr<LentSearch>)>>();
  return {std::move(name), [call = std::move(call)](Search& search) {
            const auto lent = std::make_shared<LentSearch>(search);
            call_then([&] { call(lent); }, [&] { lent->take_back(); });
          }};
}

}  // namespace sim::python
