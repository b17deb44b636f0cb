// Runs a scenario on 2, 4 and 8 nodes: scaling grpo-7b.yaml
#include <iostream>

#include "sim/sim.h"

int main(int argc, char** argv) {
  try {
    for (const std::string nodes : {"2", "4", "8"}) {
      const sim::Prediction prediction =
          sim::run_scenario_file(argc > 1 ? argv[1] : "job.yaml", {"cluster.nodes=" + nodes});
      std::cout << nodes << " nodes: " << prediction.step_s << " s, "
                << (prediction.fits ? "fits" : "does not fit") << '\n';
    }
  } catch (const sim::ScenarioError& error) {
    std::cerr << error.what() << '\n';
    return 2;
  }
}
