#include <random>

#include "sluice/share.hpp"
#include "support/forwarder.hpp"
#include "support/rig.hpp"

namespace sluice::test {
namespace {

using share::Demand;

// Gives each free figure in turn, whatever the truth is, and then the truth.
class Sampled final : public Forwarder {
 public:
  Sampled(std::unique_ptr<Backend> inner, std::deque<std::size_t> blocks)
      : Forwarder(std::move(inner)), blocks_(std::move(blocks)) {}

  std::size_t available_bytes() override {
    if (blocks_.empty()) return Forwarder::available_bytes();
    const std::size_t sample = blocks_.front();
    blocks_.pop_front();
    return sample * block;
  }

 private:
  std::deque<std::size_t> blocks_;
};

class Admissions : public Rig {
 protected:
  std::unique_ptr<Backend> card(std::size_t free_bytes, std::deque<std::size_t> samples = {}) {
    ++devices;
    return std::make_unique<Sampled>(sim.add_device({.memory_bytes = free_bytes}), std::move(samples));
  }

  // Each task makes a temporary from two recent ones.
  static graph::Graph random_graph(unsigned seed) {
    std::mt19937 random(seed);
    graph::Graph graph;
    for (std::uint32_t index = 0; index < 150; ++index) {
      graph::Task task{.device_body = [](const Launch&) {}};
      for (int input = 0; input < 2 && index > 0; ++input) {
        task.accesses.push_back(graph::read(
            graph::DataId{index - 1 - static_cast<std::uint32_t>(random() % std::min(index, 20U))}));
      }
      task.accesses.push_back(
          graph::write(graph.add_data({.size_bytes = 1 + random() % (3 * block), .temporary = true})));
      graph.add_task(std::move(task));
    }
    return graph;
  }
};

TEST_F(Admissions, APoolIsAShareOfWhatIsFreeLessAMargin) {
  EXPECT_EQ(usage(context->add_device(card(100 * block), {.free_share = 0.5, .margin_bytes = 10 * block}))
                .capacity_bytes,
            40 * block);
  const Status refused = thrown_by([&] {
    context->add_device(card(100 * MiB), {.margin_bytes = 80 * MiB, .least_capacity_bytes = 11 * MiB});
  });
  EXPECT_THAT(refused.message(), HasSubstr("needs 11 MiB for its pool, and has 100 MiB free: lower"));
  EXPECT_EQ(thrown_by([&] { context->add_device(card(MiB), {.free_share = 90}); }).code(),
            Code::invalid_argument);
}

TEST_F(Admissions, TheLoserOfARaceLooksAgainAndAnIdleContextHoldsNothing) {
  const DeviceOptions greedy{.free_share = 0.875};
  EXPECT_EQ(usage(context->add_device(card(2 * block, {16}), greedy)).capacity_bytes, block);
  const Status refused = thrown_by([&] {
    context->add_device(card(2 * block, {16}), {.free_share = 0.875, .least_capacity_bytes = 4 * block});
  });
  EXPECT_EQ(refused.error().shortage().needed_bytes, 4 * block);
  EXPECT_EQ(refused.error().shortage().free_bytes, 2 * block);
  context->add_device(card(16 * block), {.allocate_at_first_use = true});
  EXPECT_EQ(sim.allocated_bytes(1) + sim.allocated_bytes(2), 0);
}

TEST_F(Admissions, TheLeastPoolIsTriedBeforeARefusal) {
  const DeviceOptions options{.free_share = 1, .least_capacity_bytes = 80 * block};
  EXPECT_EQ(usage(context->add_device(card(90 * block, {100, 100, 100, 100}), options)).capacity_bytes,
            80 * block);
}

TEST_F(Admissions, ALimitAtFirstUseDoesNotBecomeTheCapacityOrShrinkAPlan) {
  const Place gpu = context->add_device(card(10 * block), {.allocate_at_first_use = true});
  ASSERT_TRUE(context->limit_pool_blocking(gpu, block));
  EXPECT_EQ(value_at(gpu, wrap("small", 1)), 1);
  EXPECT_THAT(graph::machine_of(*context).capacity_bytes, ElementsAre(9 * block));
  ASSERT_TRUE(context->limit_pool_blocking(gpu, SIZE_MAX));
  EXPECT_EQ(value_at(gpu, wrap("large", 2, 9)), 2);
}

TEST_F(Admissions, ATenantsGraphIsPlannedForItsQuotaAndRunsInIt) {
  restart({.tenants = {{"other", 0.75, 1}, {"graph", 0.25}}});
  const Place gpu = add_device(36);
  const graph::Graph graph = random_graph(1);
  const graph::Machine machine = graph::machine_of(*context, 1);
  EXPECT_THAT(machine.capacity_bytes, ElementsAre(9 * block));
  const Data kept = wrap("kept", 0, 27);
  run(gpu, {read(kept)});
  EXPECT_TRUE(graph::run(*context, graph, graph::compile(graph, machine),
                         std::vector<Data>(graph.data.size()), {.tenant = 1}));
  EXPECT_TRUE(is_on(gpu, kept));
}

TEST_F(Admissions, AFreeFigureThatRisesAndFallsChangesNoAccount) {
  const Place gpu = context->add_device(card(16 * block, {8, 12, 6}), {.free_share = 0.25});
  EXPECT_EQ(value_at(gpu, wrap("a", 5)), 5);
  EXPECT_EQ(usage(gpu).capacity_bytes, 2 * block);
  EXPECT_EQ(sim.allocated_bytes(0), 2 * block);
}

TEST_F(Admissions, APoolThatIsTakenAtFirstUseIsAdmittedAndSizedThen) {
  const Demand demand{
      .device = {.free_share = 0.5, .least_capacity_bytes = 4 * block, .allocate_at_first_use = true}};
  const Place gpu = share::admit(*context, card(2 * block), demand, {.device_bytes = 0}).device;
  const Data a = wrap("a", 5, 6);
  EXPECT_EQ(run(gpu, {read(a)}).code(), Code::out_of_device_memory);
  sim.set_memory(0, 16 * block);
  EXPECT_EQ(value_at(gpu, a), 5);
  EXPECT_EQ(usage(gpu).capacity_bytes, 8 * block);
  EXPECT_EQ(run(gpu, {read(wrap("large", 0, 9))}).code(), Code::too_large);
}

TEST_F(Admissions, ARefusalGivesTheMibNeededAndFreeAndWhatToLower) {
  Demand demand{.device = {.capacity_bytes = 8 * GiB, .least_capacity_bytes = 100 * MiB},
                .scratch_bytes = MiB + 1,
                .home_bytes = GiB};
  const share::Supply full{.device_bytes = 550 * MiB, .holders = "a neighbour"};
  EXPECT_EQ(check(demand, full).message(),
            "the job needs 8194 MiB on the device, which has 550 MiB free: lower the capacity to 548 MiB (a "
            "neighbour)");
  EXPECT_THAT(check(demand, {.device_bytes = 50 * MiB}).message(),
              HasSubstr("lower the scratch, or the size of the largest task"));
  EXPECT_THAT(check(demand, {.host_bytes = GiB}).message(),
              HasSubstr("needs 1056 MiB on the host, which has 1024 MiB free: lower the data"));
  demand.device.capacity_bytes = 548 * MiB;
  EXPECT_TRUE(check(demand, full));
  EXPECT_THAT(check({.device = {.free_share = 0.5, .least_capacity_bytes = 300 * MiB}}, full).message(),
              HasSubstr("needs 600 MiB"));
  demand.device.capacity_bytes = 99 * MiB;
  EXPECT_EQ(check(demand, full).code(), Code::too_large);
  EXPECT_FALSE(check({.device = {.capacity_bytes = SIZE_MAX}, .scratch_bytes = SIZE_MAX}, full));
}

TEST_F(Admissions, PassingReservesThePoolAndTheScratchAndFailingHoldsNothing) {
  const Demand demand{.device = {.free_share = 1}, .scratch_bytes = 2 * MiB};
  const share::Admission admitted = share::admit(*context, card(10 * MiB), demand);
  EXPECT_NE(admitted.scratch, nullptr);
  EXPECT_EQ(sim.allocated_bytes(0), 10 * MiB);
  EXPECT_EQ(value_at(admitted.device, wrap("a", 5, 8 * MiB / block)), 5)
      << "the card has nothing left, and the job runs";

  const Demand too_much{.device = {.capacity_bytes = 9 * MiB}, .scratch_bytes = 2 * MiB};
  EXPECT_THAT(thrown_by([&] { share::admit(*context, card(10 * MiB), too_much); }).message(),
              HasSubstr("has 10 MiB free"));
  EXPECT_EQ(sim.allocated_bytes(1), 0);
}

TEST_F(Admissions, TheEstimateCountsAlignmentAndEachDatumOfATaskOnce) {
  graph::Graph graph;
  const graph::DataId a = graph.add_data({.size_bytes = 1});
  const graph::DataId b = graph.add_data({.size_bytes = block + 1});
  graph.add_task({.accesses = {graph::read(a), graph::read(b), graph::update(a)}});
  graph.add_task({.accesses = {graph::read(graph.add_data({.size_bytes = MiB}))}, .place = host});
  const Demand demand = share::estimate(graph, {.staging_bytes = GiB}, 2);
  EXPECT_EQ(demand.device.least_capacity_bytes, 3 * block);
  EXPECT_EQ(demand.home_bytes, MiB + 3 * block);
  EXPECT_EQ(demand.host_bytes() / MiB, 2049);
}

TEST_F(Admissions, ABudgetBoundsTheMirrorsAndTheRestNeedsTheDisk) {
  graph::Graph graph;
  graph.add_data({.size_bytes = 8 * GiB, .temporary = true});
  graph.add_data({.size_bytes = 64 * GiB, .in_file = true});
  const Demand unbounded = share::estimate(graph, {.staging_bytes = 0});
  EXPECT_EQ(unbounded.home_bytes, 0);
  EXPECT_EQ(unbounded.host_bytes() / GiB, 72);
  EXPECT_EQ(within(unbounded, {.spill_folder = "."}).spill_bytes, 0);
  const Demand bounded = within(unbounded, {.mirror_budget_bytes = GiB, .spill_folder = "."});
  EXPECT_EQ(bounded.host_bytes() / MiB, 1024);
  EXPECT_EQ(bounded.spill_bytes / MiB, 8192);
  EXPECT_TRUE(check(bounded, {.host_bytes = 2 * GiB, .spill_bytes = 9 * GiB}));
  const Status refused = check(bounded, {.spill_bytes = GiB});
  EXPECT_EQ(refused.code(), Code::disk_full);
  EXPECT_THAT(refused.message(),
              AllOf(HasSubstr("on the disk"), HasSubstr("1024 MiB free"), HasSubstr("spill_folder")));
  EXPECT_TRUE(share::free_bytes_in("."));
  EXPECT_FALSE(share::free_bytes_in("no/such/folder"));
}

TEST_F(Admissions, ARunNeverExceedsItsEstimate) {
  for (unsigned seed = 0; seed < 12; ++seed) {
    const graph::Graph graph = random_graph(seed);
    const DeviceOptions least{.capacity_bytes = share::estimate(graph).device.least_capacity_bytes};
    const graph::Plan plan = graph::compile(graph, {.capacity_bytes = {*least.capacity_bytes}},
                                            {static_cast<graph::Policy>(seed % 3)});
    const Demand demand = share::estimate(graph, plan, least);
    const auto run_within = [&](std::size_t mirror_bytes) {
      restart({.mirror_budget_bytes = mirror_bytes});
      context->add_device(card(*least.capacity_bytes), least);
      return graph::run(*context, graph, plan, std::vector<Data>(graph.data.size())).code();
    };
    EXPECT_EQ(run_within(demand.mirror_bytes), Code::ok) << seed;
    EXPECT_EQ(run_within(demand.mirror_bytes / 30), Code::out_of_host_memory) << seed;
    if (plan.policy != graph::Policy::lru) {
      EXPECT_LT(demand.mirror_bytes, share::estimate(graph).mirror_bytes / 2);
    }
  }
}

}  // namespace
}  // namespace sluice::test
