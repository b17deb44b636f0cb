#include "topology/hostlist.h"

#include "sim/base/text.h"
#include "topology/cluster.h"

namespace sim {
namespace {

constexpr std::size_t kLongestHostName = 255;

void check_host_count(std::size_t count) {
  if (count > kMostDevices) throw BadValue("the list names more than {} hosts", kMostDevices);
}

/// Lists the numbers of "01-04,07", padding each to the width of its range's first.
std::vector<std::string> expand_brackets(std::string_view ranges) {
  std::vector<std::string> numbers;
  for (const std::string_view range : split(ranges, ',')) {
    const auto [first, last] = parse_index_range(range);
    const std::size_t width = trim(range.substr(0, range.find('-'))).size();
    check_host_count(numbers.size() + (last - first) + 1);
    for (int number = first; number <= last; ++number)
      numbers.push_back(fmt::format("{:0{}}", number, width));
  }
  return numbers;
}

std::vector<std::string> expand_pattern(std::string_view pattern) {
  if (pattern.empty()) throw BadValue("a host name is empty; write the list like node[0-3],login");
  std::vector<std::string> names{""};
  for (std::string_view rest = pattern; !rest.empty();) {
    const std::size_t open = rest.find('[');
    const std::size_t close = rest.find(']');
    if (close < open || (open != std::string_view::npos && close == std::string_view::npos)) {
      throw BadValue("the brackets in {} do not pair up; write it like node[0-3]", in_quotes(pattern));
    }
    const std::string_view literal = rest.substr(0, open);
    if (names.back().size() + literal.size() > kLongestHostName) {
      throw BadValue("a host name is longer than {} characters", kLongestHostName);
    }
    const bool last_part = open == std::string_view::npos;
    const std::vector<std::string> numbers =
        last_part ? std::vector<std::string>{""} : expand_brackets(rest.substr(open + 1, close - open - 1));
    check_host_count(names.size() * numbers.size());
    std::vector<std::string> longer;
    for (const std::string& name : names) {
      for (const std::string& number : numbers)
        longer.push_back(fmt::format("{}{}{}", name, literal, number));
    }
    names = std::move(longer);
    rest = last_part ? "" : rest.substr(close + 1);
  }
  return names;
}

}  // namespace

std::vector<std::string_view> split_outside_brackets(std::string_view text) {
  std::vector<std::string_view> items;
  std::size_t start = 0;
  bool inside = false;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '[' || text[i] == ']') inside = text[i] == '[';
    if (text[i] != ',' || inside) continue;
    items.push_back(trim(text.substr(start, i - start)));
    start = i + 1;
  }
  items.push_back(trim(text.substr(start)));
  return items;
}

std::pair<int, int> parse_index_range(std::string_view text) {
  constexpr std::size_t kMostDigits = 9;
  const std::size_t dash = text.find('-');
  const std::string first(trim(text.substr(0, dash)));
  const std::string last(dash == std::string_view::npos ? first : trim(text.substr(dash + 1)));
  if (!all_digits(first) || !all_digits(last)) {
    throw BadValue("{} is not a number or a range such as 0-7", in_quotes(text));
  }
  if (std::max(first.size(), last.size()) > kMostDigits) throw BadValue("{} is too large", in_quotes(text));
  const std::pair range(std::stoi(first), std::stoi(last));
  if (range.first > range.second) {
    throw BadValue("the range {} runs backwards; write {}-{}", in_quotes(text), last, first);
  }
  return range;
}

std::vector<std::string> expand_hostlist(std::string_view hostlist) {
  std::vector<std::string> names;
  for (const std::string_view pattern : split_outside_brackets(hostlist)) {
    for (std::string& name : expand_pattern(pattern)) names.push_back(std::move(name));
    check_host_count(names.size());
  }
  return names;
}

}  // namespace sim
