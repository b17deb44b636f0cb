#include "scenarios/frameworks/common/log.h"

#include "sim/base/text.h"

namespace sim {

RunLog read_log(const Framework& framework, const std::shared_ptr<const Source>& source) {
  for (const Framework* writer : frameworks()) {
    if (!writer->log_reader || (framework.log_reader && writer != &framework)) continue;
    RunLog log = writer->log_reader->read(*source);
    log.framework = writer;
    if (!log.steps.empty()) return log;
    if (log.left_out > 0)
      throw InvalidInput({source}, "",
                         "every step here warms up, validates or saves a checkpoint; give a longer log");
  }
  if (framework.log_reader) throw InvalidInput({source}, "", std::string(framework.log_reader->hint));
  throw InvalidInput(
      {source}, "",
      fmt::format("there is no log reader for the scenario's framework, {}, and this is no log of {}",
                  in_quotes(framework.name), one_of(frameworks_with(&Framework::log_reader))));
}

}  // namespace sim
