#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string_view>

namespace sim::shell {

/// As bash's $(( )), without assignments. Nothing if the expression is malformed, overflows, divides by zero,
/// or needs a variable for which `value_of` has nothing.
std::optional<std::int64_t> evaluate_arithmetic(
    std::string_view expression,
    const std::function<std::optional<std::int64_t>(std::string_view name)>& value_of);

}  // namespace sim::shell
