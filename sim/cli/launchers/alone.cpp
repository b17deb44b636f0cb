#include <cstdlib>

#include "sim/base/text.h"
#include "sim/cli/launcher.h"

namespace sim::cli {

std::unique_ptr<Ranks> join_ranks() {
  // Each process would do the whole sweep, and write the same files.
  for (const char* variable : {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE"}) {
    const char* size = std::getenv(variable);
    if (size != nullptr && std::string_view(size) != "1")
      throw BadValue("this program does not use MPI; launch sim-mpi, which -DSIM_MPI=ON builds");
  }
  return std::make_unique<Ranks>();
}

}  // namespace sim::cli
