#include "scenarios/frameworks/common/log.h"

#include <charconv>
#include <cmath>

#include <boost/algorithm/string/replace.hpp>

#include "sim/base/text.h"

namespace sim {
namespace {

/// A log that opens on a later step than the first is of a resumed run, which warms up again, or is an
/// excerpt. Only the time tells which.
bool is_as_fast(const LoggedStep& opening, const LoggedStep& next) {
  constexpr double kMostSlowdown = 1.1;
  const std::optional<double>& seconds = opening.whole_step.seconds;
  return seconds && *seconds <= kMostSlowdown * next.whole_step.seconds.value_or(0);
}

}  // namespace

void Figures::add(std::string_view key, std::string_view value) {
  double number = 0;
  if (std::from_chars(value.data(), value.data() + value.size(), number).ec == std::errc() &&
      std::isfinite(number))
    values_.emplace(key, number);
}

std::optional<double> Figures::find(std::string_view key) const {
  const auto found = values_.find(key);
  return found == values_.end() ? std::nullopt : std::optional(found->second);
}

std::optional<double> Figures::find_by_end(std::string_view end) const {
  const auto found = std::ranges::find_if(values_, [&](const auto& one) { return one.first.ends_with(end); });
  return found == values_.end() ? std::nullopt : std::optional(found->second);
}

RunLog steady_steps(std::span<const PrintedStep> printed) {
  RunLog log;
  for (std::size_t i = 1; i < printed.size(); ++i) {
    const bool is_restarted = printed[i].step.number <= printed[i - 1].step.number;
    if (printed[i].is_ordinary && !is_restarted) log.steps.push_back(printed[i].step);
  }
  if (!log.steps.empty() && printed.front().is_ordinary && printed.front().step.number > 1 &&
      is_as_fast(printed.front().step, log.steps.front()))
    log.steps.insert(log.steps.begin(), printed.front().step);
  log.left_out = static_cast<int>(printed.size() - log.steps.size());
  return log;
}

RunLog read_log(const Framework& framework, const std::shared_ptr<const Source>& source) {
  std::vector<const Framework*> writers(frameworks().begin(), frameworks().end());
  std::ranges::stable_partition(writers, [&](const Framework* writer) { return writer == &framework; });
  // A log that was copied from a web page has no-break spaces.
  const Source plain{source->name, boost::replace_all_copy(source->text, "\u00a0", " "), source->folder};
  for (const Framework* writer : writers) {
    if (!writer->log_reader) continue;
    RunLog log = writer->log_reader->read(plain);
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
