#include <set>

#include <gmock/gmock.h>

#include "sim/base/text.h"
#include "tests/support/scenarios.h"
#include "topology/hostlist.h"
#include "topology/mesh_syntax.h"

namespace sim::test {
namespace {

Mesh scattered(Random& random, std::set<int>& devices) {
  std::vector<DeviceRun> runs;
  for (int count = random.between(1, 5); count > 0; --count) {
    const int first = random.between(0, 30);
    runs.push_back({first, first + random.between(1, 6)});
    for (int device = first; device < runs.back().end; ++device) devices.insert(device);
  }
  return Mesh(runs);
}

TEST(Mesh, BehavesAsASet) {
  Random random(2);
  for (int i = 0; i < 1000; ++i) {
    std::set<int> a;
    std::set<int> b;
    const Mesh first = scattered(random, a);
    const Mesh second = scattered(random, b);
    const auto shared = std::count_if(b.begin(), b.end(), [&](int device) { return a.contains(device); });
    const int shift = random.between(-9, 9);
    EXPECT_THAT(first.devices(), testing::ElementsAreArray(a));
    EXPECT_EQ(first.devices_shared_with(second), shared);
    EXPECT_EQ(first.contains(second), shared == std::ssize(b));
    EXPECT_EQ(first.overlaps(second, shift),
              std::any_of(b.begin(), b.end(), [&](int device) { return a.contains(device + shift); }));
    a.merge(b);
    EXPECT_THAT(first.united(second).devices(), testing::ElementsAreArray(a));
  }
}

TEST(Mesh, ReadsEveryForm) {
  const Cluster cluster{{{.device = find_device_preset("h20").device, .nodes = 3, .hosts = "gpu[08-10]"},
                         {.device = find_device_preset("h800").device}}};
  MeshParser parser(cluster);
  EXPECT_EQ(parser.parse("5").to_string(), "5");
  EXPECT_EQ(parser.parse("8-11, 0-3").to_string(), "0-3,8-11");
  EXPECT_EQ(parser.parse("gpu[09-10]").to_string(), "8-23");
  EXPECT_EQ(parser.parse("gpu09:0-3").to_string(), "8-11");
  EXPECT_EQ(parser.parse("node3").to_string(), "24-31");
  for (const char* wrong : {"all", "20-27", "32", "3-1", "0-3,2", "gpu11", "gpu09:8"})
    EXPECT_THROW(parser.parse(wrong), BadValue) << wrong;
}

TEST(Hostlist, KeepsPaddingAndRefusesBombs) {
  EXPECT_THAT(expand_hostlist("a[01-02,10],login"), testing::ElementsAre("a01", "a02", "a10", "login"));
  EXPECT_THROW(expand_hostlist("a[0-99999]b[0-99999]"), BadValue);
}

TEST(Cluster, WidestGroupAgreesWithCountingDomains) {
  Random random(3);
  for (int i = 0; i < 1000; ++i) {
    const int per_node = random.pick({2, 4, 6, 8});
    const Cluster cluster{{{.nodes = 64, .devices_per_node = per_node, .scale_up_domain = per_node}}};
    const int stride = random.pick({1, 2, 3, 4, 8});
    const int ranks = random.between(2, 4);
    const int blocks = random.between(1, 3);
    const int first = random.between(0, 15);
    std::size_t most = 0;
    for (int leader = 0; leader < blocks * stride; ++leader) {
      std::set<int> domains;
      for (int rank = 0; rank < ranks; ++rank)
        domains.insert((first + leader / stride * stride * ranks + leader % stride + rank * stride) /
                       per_node);
      most = std::max(most, domains.size());
    }
    EXPECT_EQ(widest_group(cluster, Mesh::range(first, blocks * stride * ranks), stride, ranks).domains,
              most);
  }
}

TEST(Cluster, AGroupThatFitsARackIsKeptInOne) {
  const Cluster racks{{{.nodes = 64, .devices_per_node = 4, .scale_up_domain = 72}}};
  EXPECT_FALSE(widest_group(racks, Mesh::range(0, 256), 1, 32).crosses_network());
  EXPECT_TRUE(widest_group(racks, Mesh::range(0, 256), 1, 128).crosses_network());
}

}  // namespace
}  // namespace sim::test
