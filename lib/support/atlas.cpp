// The only file that includes Boost.Geometry, which is slow to compile.
#define BOOST_ALLOW_DEPRECATED_HEADERS
#include "support/atlas.hpp"

#include <boost/geometry/algorithms/covered_by.hpp>
#include <boost/geometry/geometries/box.hpp>
#include <boost/geometry/geometries/point.hpp>
#include <boost/geometry/index/rtree.hpp>
#include <boost/geometry/strategies/strategies.hpp>
#include <boost/iterator/function_output_iterator.hpp>

#include "support/lifeline.hpp"

namespace sluice::detail {
namespace {

namespace geometry = boost::geometry;
using Corner = geometry::model::point<double, Cuboid::axes, geometry::cs::cartesian>;
using Hull = geometry::model::box<Corner>;
using Leaf = std::pair<Hull, Spot*>;

// The tree's boxes include their ends, so these stop short of where a neighbour begins.
Hull hull_of(const Cuboid& cuboid) {
  const auto corner = [](const std::array<std::size_t, Cuboid::axes>& point, double short_by) {
    return Corner(static_cast<double>(point[0]) - short_by, static_cast<double>(point[1]) - short_by,
                  static_cast<double>(point[2]) - short_by);
  };
  return {corner(cuboid.begin, 0), corner(cuboid.end, 0.5)};
}

struct SameSpot {
  bool operator()(const Leaf& a, const Leaf& b) const noexcept { return a.second == b.second; }
};

}  // namespace

struct Atlas::Tree {
  explicit Tree(std::pmr::memory_resource* memory) : leaves({}, {}, {}, memory) {}

  geometry::index::rtree<Leaf, geometry::index::quadratic<8, 3>, geometry::index::indexable<Leaf>, SameSpot,
                         LifelineAllocator<Leaf>>
      leaves;
};

Atlas::Atlas(std::pmr::memory_resource* memory)
    : memory_(memory), tree_(std::pmr::polymorphic_allocator<>(memory).new_object<Tree>(memory)) {}

Atlas::~Atlas() { std::pmr::polymorphic_allocator<>(memory_).delete_object(tree_); }

std::size_t Atlas::size() const noexcept { return tree_->leaves.size(); }
void Atlas::add(Spot& spot) { tree_->leaves.insert({hull_of(spot.bounds), &spot}); }
void Atlas::remove(Spot& spot) { tree_->leaves.remove(Leaf{hull_of(spot.bounds), &spot}); }
void Atlas::clear() { tree_->leaves.clear(); }

std::pmr::vector<Spot*> Atlas::search(const Cuboid& cuboid) const {
  std::pmr::vector<Spot*> found(memory_);
  tree_->leaves.query(
      geometry::index::intersects(hull_of(cuboid)),
      boost::make_function_output_iterator([&](const Leaf& leaf) { found.push_back(leaf.second); }));
  return found;
}

std::optional<std::size_t> first_overlap(std::span<const Box> boxes) {
  struct Listed : Spot {
    Box box;
  };
  Grid grid;
  for (const Box& box : boxes) grid = grid.fitted_to(box);
  std::vector<Listed> listed(boxes.size());
  Atlas seen(std::pmr::new_delete_resource());
  for (std::size_t index = 0; index < boxes.size(); ++index) {
    if (!seen.find<Listed>(boxes[index], grid).empty()) return index;
    listed[index].box = boxes[index];
    seen.add(listed[index], grid);
  }
  return std::nullopt;
}

}  // namespace sluice::detail
