#include "scenarios/frameworks/areal/allocation.h"

#include <charconv>
#include <map>

#include "sim/base/text.h"
#include "topology/cluster.h"

namespace sim::areal {
namespace {

using Sizes = std::map<char, int>;

int size_of(const Sizes& sizes, char letter) { return sizes.contains(letter) ? sizes.at(letter) : 1; }

class AllocationParser {
 public:
  explicit AllocationParser(std::string_view text) : text_(text) {
    std::erase_if(text_, [](char c) { return c == ' ' || c == '\t'; });
    rest_ = text_;
  }

  std::vector<Engine> parse() {
    std::vector<Engine> engines;
    int first = 0;
    do {
      const std::size_t group = engines.size();
      do {
        engines.push_back(engine(first));
        if (engines.back().execution.mesh != engines[group].execution.mesh)
          throw BadValue("engines joined by | must have as many GPUs");
      } while (take("|"));
      first += engines.back().execution.mesh.size();
    } while (take("+"));
    if (!rest_.empty()) throw malformed();
    return engines;
  }

 private:
  BadValue malformed() const {
    return BadValue("cannot read {} at {}; expected a string such as sglang:d4t2 or fsdp:d8",
                    in_quotes(text_), in_quotes(rest_));
  }

  bool take(std::string_view text) {
    const bool is_here = rest_.starts_with(text);
    if (is_here) rest_.remove_prefix(text.size());
    return is_here;
  }

  Sizes sizes(std::string_view letters) {
    Sizes found;
    while (!rest_.empty() && letters.find(rest_.front()) != std::string_view::npos) {
      int size = 0;
      const char* end = std::from_chars(rest_.data() + 1, rest_.data() + rest_.size(), size).ptr;
      if (size < 1 || size > kMostDevices || !found.emplace(rest_.front(), size).second) throw malformed();
      rest_.remove_prefix(end - rest_.data());
    }
    if (found.empty()) throw malformed();
    return found;
  }

  std::optional<Backend> take_backend() {
    for (const Backend known : {Backend::sglang, Backend::vllm, Backend::fsdp, Backend::megatron}) {
      if (take(name_of(known))) return known;
    }
    return std::nullopt;
  }

  Engine engine(int first) {
    Engine engine;
    const bool is_archon = take("archon");
    const std::optional<Backend> backend = is_archon ? Backend::fsdp : take_backend();
    if (backend && take("[")) {
      engine.name = rest_.substr(0, rest_.find(']'));
      if (!take(engine.name + ']')) throw malformed();
    }
    if (backend && !take(":") && !take(".")) throw malformed();
    const bool is_bracketed = take("(");
    const bool is_split = take("attn:");
    const Sizes dense = sizes(backend && is_engine(*backend) ? "dtp" : (is_split ? "dtpc" : "dtpce"));
    if (is_split && !take("|ffn:")) throw malformed();
    const Sizes experts = is_split ? sizes("dtpe") : dense;
    if (is_bracketed && !take(")")) throw malformed();

    Execution& e = engine.execution = {.tp = size_of(dense, 't'),
                                       .pp = size_of(dense, 'p'),
                                       .cp = size_of(dense, 'c'),
                                       .dp = size_of(dense, 'd'),
                                       .ep = size_of(experts, 'e')};
    e.backend = backend.value_or(e.pp > 1 || e.ep > 1 ? Backend::megatron : Backend::fsdp);
    e.etp = is_split ? size_of(experts, 't') : (e.ep > 1 ? 1 : e.tp);
    const double devices = 1.0 * e.dp * e.tp * e.pp * e.cp;
    if (first + devices > kMostDevices) throw BadValue("the limit is {} devices", kMostDevices);
    if (e.backend == Backend::fsdp && (e.pp > 1 || e.ep > 1))
      throw BadValue("{}", is_archon ? "the archon backend is not supported with p or e"
                                     : "fsdp has no p or e; use megatron");
    if (is_split && ((experts.contains('p') && experts.at('p') != e.pp) ||
                     (experts.contains('d') && 1.0 * experts.at('d') * e.etp * e.ep * e.pp != devices)))
      throw BadValue("attn and ffn must have the same p and the same {} GPUs", devices);
    e.mesh = Mesh::range(first, static_cast<int>(devices));
    return engine;
  }

  std::string text_;
  std::string_view rest_;
};

}  // namespace

std::vector<Engine> parse_allocation(std::string_view text) { return AllocationParser(text).parse(); }

std::string allocation_text(const Execution& e) {
  const std::string dense =
      fmt::format("d{}p{}t{}{}", e.dp, e.pp, e.tp, e.cp > 1 ? fmt::format("c{}", e.cp) : "");
  if (e.backend != Backend::megatron || (e.ep == 1 && e.etp == e.tp))
    return fmt::format("{}:{}", name_of(e.backend), dense);
  return fmt::format("{}:(attn:{}|ffn:d{}p{}t{}e{})", name_of(e.backend), dense,
                     e.devices_per_stage() / e.etp / e.ep, e.pp, e.etp, e.ep);
}

}  // namespace sim::areal
