// Random programs through a Sequence, beside a serial run. Their work is made of copies and fills, which
// every back end can do.
#include <gtest/gtest.h>

#include <atomic>
#include <deque>
#include <random>
#include <stdexcept>

#include "common/hardware.hpp"
#include "sluice/graph.hpp"
#ifdef SLUICE_HAS_CUDA
#include "sluice/cuda.hpp"
#endif

namespace sluice::graph {
namespace {

using tools::Hardware;
using tools::Kind;
using Contents = std::vector<std::byte>;

struct Operand {
  std::size_t datum;
  Mode mode;
  std::size_t size_bytes;
};

// Moves a piece of each input into each output, so that a wrong order or value spreads.
void stir(const Hardware& hardware, Stream stream, std::size_t task, const std::vector<Operand>& operands,
          const std::vector<std::byte*>& at) {
  const auto mark = static_cast<std::byte>(task % 251);
  for (std::size_t out = 0; out < at.size(); ++out) {
    if (!writes(operands[out].mode)) continue;
    if (!reads(operands[out].mode)) hardware.fill(stream, at[out], mark, operands[out].size_bytes);
    for (std::size_t in = 0; in < at.size(); ++in) {
      if (!reads(operands[in].mode) || at[in] == at[out]) continue;
      hardware.copy(stream, at[out] + 64 * ((task + in) % 4), at[in] + 64 * (task / 4 % 4), 64);
    }
    hardware.fill(stream, at[out] + task * 37 % 256, mark, 1);
  }
}

class RandomSequence {
 public:
  RandomSequence(Kind kind, std::size_t devices, std::size_t window, unsigned seed)
      : random_(seed),
        hardware_(kind, {.seed = seed}),
        variables_(24),
        context_({.progress = kind == Kind::sim && seed % 2 == 0 ? Progress::poll : Progress::thread}),
        has_faults_(below(3) > 0),
        has_costs_(below(2) > 0) {
    while (context_.device_count() < devices) {
      context_.add_device(hardware_.device(context_.device_count()),
                          {.capacity_bytes = 256 * (12 + below(12))});
    }
    for (Variable& variable : variables_) {
      variable.serial = Contents(256 * (1 + below(3)), static_cast<std::byte>(below(256)));
      if (below(3) > 0) variable.home = variable.serial;
      renew(variable);
    }
    tasks_.emplace(context_, SequenceOptions{.window = window,
                                             .policy = below(4) == 0 ? Policy::hints : Policy::reorder});
  }

  void run(std::size_t tasks) {
    while (outcomes_.size() < tasks) {
      insert();
      if (below(12) == 0) renew(variables_[below(variables_.size())]);
      if (below(4) == 0) held_ = {};
      if (below(30) == 0) {
        const Flow flow(variables_[below(variables_.size())].data, below(2) == 0 ? Mode::read : Mode::update);
        static_cast<void>(tasks_->acquire_blocking(Context::host(), {flow}, {}, std::chrono::seconds(0)));
      }
      if (below(60) == 0) {
        look_at(variables_[below(variables_.size())], below(2) == 0 ? Mode::read : Mode::update);
      }
      if (has_faults_ && hardware_.simulator() && below(100) == 0) {
        hardware_.simulator()->fail(below(context_.device_count()), static_cast<Simulator::Fault>(below(3)));
      }
    }
    held_ = {};
    const Status outcome = tasks_->wait();
    EXPECT_EQ(outcome ? "" : outcome.error().task(), first_failure_) << outcome.message();
    for (std::size_t task = 0; task < outcomes_.size(); ++task) {
      ASSERT_EQ(outcomes_[task].heard, outcomes_[task].succeeds ? 1 : -1)
          << task << ": " << outcomes_[task].status.message();
    }
    for (Variable& variable : variables_) look_at(variable, Mode::read);
    held_ = {};
    EXPECT_TRUE(context_.wait_idle());
    EXPECT_EQ(context_.audit(), std::vector<std::string>{});
  }

 private:
  struct Variable {
    Contents home;  // Empty for a temporary.
    Contents serial;
    bool has_value = false;
    Data data;
  };
  struct Outcome {
    bool succeeds = false;
    std::atomic<int> heard = 0;
    Status status;
  };

  std::size_t below(std::size_t limit) { return random_() % limit; }

  void renew(Variable& variable) {
    if (variable.data && !variable.home.empty()) return;
    variable.has_value = !variable.home.empty();
    variable.data = variable.has_value ? context_.wrap(variable.home.data(), variable.home.size())
                                       : context_.temporary(variable.serial.size());
  }

  std::vector<Operand> choose_operands() {
    std::vector<Operand> operands;
    for (std::size_t count = 1 + below(3); operands.size() < count;) {
      const std::size_t datum = below(variables_.size());
      Mode mode = below(2) == 0 ? Mode::read : Mode::update;
      const bool is_careless = has_faults_ && below(10) == 0;
      if (below(6) == 0 || (!variables_[datum].has_value && !is_careless)) mode = Mode::write;
      operands.push_back({datum, mode, variables_[datum].serial.size()});
    }
    return operands;
  }

  TaskOptions choose_options(const std::string& name, Outcome& outcome) {
    TaskOptions options{.name = name, .cost = std::chrono::nanoseconds(has_costs_ ? below(50) : 0)};
    if (below(10) == 0) {
      options.place = Place::device(static_cast<std::uint32_t>(below(context_.device_count())));
    }
    if (below(10) == 0) options.place = Context::host();
    options.done = [&outcome](const Status& status) {
      outcome.status = status;
      outcome.heard += status ? 1 : -1;
    };
    return options;
  }

  void insert() {
    const std::size_t task = outcomes_.size();
    const std::string name = std::to_string(task);
    const std::vector<Operand> operands = choose_operands();
    const bool throws = has_faults_ && below(80) == 0;
    Outcome& outcome = outcomes_.emplace_back();
    outcome.succeeds = !throws;
    std::vector<Flow> flows;
    std::vector<std::byte*> serial;
    for (const Operand& operand : operands) {
      Variable& variable = variables_[operand.datum];
      flows.emplace_back(variable.data, operand.mode);
      serial.push_back(variable.serial.data());
      if (reads(operand.mode) && !variable.has_value) outcome.succeeds = false;
    }
    if (outcome.succeeds) stir(hardware_, {}, task, operands, serial);
    if (!outcome.succeeds && first_failure_.empty()) first_failure_ = name;
    for (const Operand& operand : operands) {
      if (writes(operand.mode)) variables_[operand.datum].has_value = outcome.succeeds;
    }
    if (const std::size_t command = below(30); command == 0) {
      flows[0] = flows[0].push_out();
    } else if (command == 1 && outcome.succeeds) {
      flows[0] = flows[0].discard_after();
      variables_[operands[0].datum].has_value = false;
    }
    const auto body = [this, task, operands, throws](const Launch& on) {
      std::vector<std::byte*> at;
      while (at.size() < operands.size()) at.push_back(on.data<std::byte>(at.size()));
      stir(hardware_, on.stream(), task, operands, at);
      if (throws) throw std::runtime_error("on purpose");
    };
    tasks_->insert(flows, body, choose_options(name, outcome));
  }

  // The grant is kept over the next few tasks.
  void look_at(Variable& variable, Mode mode) {
    held_ = {};
    Result<Grant> grant = tasks_->acquire_blocking(Context::host(), {Flow(variable.data, mode)});
    ASSERT_EQ(grant.ok(), variable.has_value) << grant.status().message();
    if (!grant) return;
    held_ = std::move(*grant);
    auto* bytes = held_.data<std::byte>(0);
    ASSERT_TRUE(std::equal(variable.serial.begin(), variable.serial.end(), bytes));
    if (writes(mode)) bytes[0] = variable.serial[0] = ~bytes[0];
  }

  std::mt19937 random_;
  Hardware hardware_;
  std::vector<Variable> variables_;
  std::deque<Outcome> outcomes_;
  Context context_;
  bool has_faults_;
  bool has_costs_;
  std::optional<Sequence> tasks_;
  Grant held_;
  std::string first_failure_;
};

void try_programs(Kind kind, unsigned rounds, std::size_t most_devices = 3) {
  unsigned seed = 0;
  for (unsigned round = 0; round < rounds; ++round) {
    for (const std::size_t window : {1, 7, 100}) {
      for (std::size_t devices = 1; devices <= most_devices && !testing::Test::HasFailure(); ++devices) {
        SCOPED_TRACE(testing::Message()
                     << "seed " << ++seed << ", window " << window << ", devices " << devices);
        RandomSequence(kind, devices, window, seed).run(400);
      }
    }
  }
}

TEST(SequenceProperty, SimulatedDevicesGiveTheValuesOfProgramOrder) { try_programs(Kind::sim, 8); }
TEST(SequenceProperty, HostDevicesGiveTheValuesOfProgramOrder) { try_programs(Kind::host, 4); }

#ifdef SLUICE_HAS_CUDA
TEST(SequenceProperty, CardsGiveTheValuesOfProgramOrder) {
  if (!tools::is_present(tools::Kind::cuda)) GTEST_SKIP() << "there is no card";
  try_programs(Kind::cuda, 2, static_cast<std::size_t>(std::min(cuda_device_count(), 3)));
}
#endif

}  // namespace
}  // namespace sluice::graph
