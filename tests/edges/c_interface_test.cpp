// sluice.h: that each call reaches the core, and what the boundary does with bad input.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <array>
#include <cstddef>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "sluice/error.hpp"
#include "sluice/sluice.h"
#include "support/folder.hpp"

namespace sluice::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

// The layouts that compiled programs rely on. A struct may only grow at its end.
static_assert(sizeof(sluice_flow) == 24 && sizeof(sluice_ticket) == 32 && sizeof(sluice_transfer) == 48 &&
              sizeof(sluice_consumer) == 8);
static_assert(offsetof(sluice_context_options, tenant_count) == 72 &&
              offsetof(sluice_tenant, reserved) == 32 &&
              offsetof(sluice_device_options, allocate_at_first_use) == 56);
static_assert(offsetof(sluice_data_options, pitch_bytes) == 32 &&
              offsetof(sluice_request_options, holding_count) == 56);
static_assert(offsetof(sluice_backend_ops, destroy) == 176 &&
              offsetof(sluice_backend_options, no_peer_access) == 16);
static_assert(offsetof(sluice_backend_ops, upload_urgently) == 184 &&
              offsetof(sluice_usage, next_position) == 80 &&
              offsetof(sluice_device_options, eviction) == 72 &&
              offsetof(sluice_request_options, planned) == 64);
static_assert(offsetof(sluice_counters, starved_ns) == 136 && offsetof(sluice_usage, has_pool) == 72 &&
              offsetof(sluice_shortage, holders) == 40);
static_assert(offsetof(sluice_sequence_options, tenant) == 40 && offsetof(sluice_task_options, done) == 40);

static_assert(offsetof(sluice_context_options, spill_budget_bytes) == 88 &&
              offsetof(sluice_device_options, user) == 96 &&
              offsetof(sluice_backend_ops, place_near) == 208 &&
              offsetof(sluice_backend_options, fixed_pool) == 24);
static_assert(sizeof(sluice_pool) == 24 && offsetof(sluice_host_usage, failed_disk_copies) == 88);
static_assert(offsetof(sluice_request_options, workspace_bytes) == 72 &&
              offsetof(sluice_task_options, workspace_bytes) == 48 && offsetof(sluice_reduction, user) == 40);
static_assert(offsetof(sluice_request_options, size_count) == 88 &&
              offsetof(sluice_task_options, size_count) == 64 &&
              offsetof(sluice_box, plane_pitch_bytes) == 48 && sizeof(sluice_new_size) == 16 &&
              offsetof(sluice_backend_ops, copy_within) == 216);
static_assert(offsetof(sluice_backend_ops, forget_stream) == 232 &&
              offsetof(sluice_opencl_options, queue_count) == 48);

template <class Struct>
Struct sized() {
  Struct value{};
  value.struct_size = sizeof value;
  return value;
}

std::string last_message() { return sluice_error_message(sluice_last_error()); }
void collect(const char* text, void* texts) {
  static_cast<std::vector<std::string>*>(texts)->emplace_back(text);
}

struct Heard {
  static void done(const sluice_error* error, void* self) {
    static_cast<Heard*>(self)->code = sluice_error_code(error);
    static_cast<Heard*>(self)->message = sluice_error_message(error);
  }
  static void on_grant(sluice_grant* grant, const sluice_error* error, void* self) {
    done(error, self);
    static_cast<Heard*>(self)->grant = grant;
  }

  std::optional<sluice_code> code;
  std::string message;
  sluice_grant* grant = nullptr;
};

// A back end in C's terms, whose copies end at once. It notes the optional calls that it gets.
struct Card {
  static Card& of(void* self) { return *static_cast<Card*>(self); }

  static sluice_backend_ops ops() {
    auto ops = sized<sluice_backend_ops>();
    ops.name = "card";
    ops.available_bytes = [](void*) { return std::size_t{2560}; };
    ops.allocate = [](void*, std::size_t size_bytes, void** memory) -> sluice_code {
      *memory = size_bytes > 8192 ? nullptr : std::aligned_alloc(256, size_bytes);
      return *memory ? SLUICE_OK : SLUICE_OUT_OF_DEVICE_MEMORY;
    };
    ops.deallocate = [](void*, void* memory, std::size_t) { std::free(memory); };
    ops.copy = [](void* self, int, const sluice_transfer* transfers, std::size_t count, void*,
                  sluice_event*) {
      for (const sluice_transfer* each = transfers; each != transfers + count; ++each) {
        for (std::size_t row = 0; row < each->rows; ++row) {
          std::memcpy(static_cast<char*>(each->to) + row * each->to_pitch_bytes,
                      static_cast<const char*>(each->from) + row * each->from_pitch_bytes, each->row_bytes);
        }
      }
      return of(self).health;
    };
    ops.compute_stream = [](void* self, std::size_t) { return self; };
    ops.record = [](void* self, void*, sluice_event*) { return of(self).health; };
    ops.record_all = [](void* self, sluice_event*) { return of(self).health; };
    ops.wait = [](void*, void*, sluice_event) {};
    ops.query = [](void*, sluice_event, bool*) -> sluice_code { return SLUICE_DEVICE_LOST; };
    ops.connect = [](void*, void*, unsigned* cost) -> sluice_code { return *cost = 1, SLUICE_OK; };
    ops.reaches = [](void* self, const void*, std::size_t) { return of(self).reaches; };
    ops.pin = [](void* self, const void*, std::size_t) -> sluice_code {
      return of(self).calls.emplace_back("pin"), SLUICE_OK;
    };
    ops.unpin = [](void* self, const void*) { of(self).calls.emplace_back("unpin"); };
    ops.run_on_device = [](void* self, const char* task, void (*body)(void*), void* argument) {
      body(argument);
      of(self).calls.emplace_back(task);
    };
    ops.destroy = [](void* self) { of(self).calls.emplace_back("destroy"); };
    return ops;
  }

  sluice_code health = SLUICE_OK;
  bool reaches = true;
  std::vector<std::string> calls;
};

class CInterface : public testing::Test {
 protected:
  CInterface() {
    auto options = sized<sluice_context_options>();
    options.poll = true;
    options.journal_entries = 100;
    EXPECT_EQ(sluice_context_create(&options, &context), SLUICE_OK);
    EXPECT_EQ(add(card, 512), SLUICE_OK);
  }
  ~CInterface() override {
    sluice_context_destroy(context);
    for (sluice_data* each : handles) sluice_data_destroy(each);
  }

  sluice_code add(Card& one, std::size_t capacity_bytes) {
    const sluice_backend_ops ops = Card::ops();
    sluice_backend* backend = nullptr;
    EXPECT_EQ(sluice_backend_create(&ops, &one, &backend), SLUICE_OK);
    auto options = sized<sluice_device_options>();
    options.capacity_bytes = capacity_bytes;
    sluice_place place = 0;
    return sluice_add_device(context, backend, &options, &place);
  }

  sluice_data* wrap(const char* name, std::size_t size_bytes = 256,
                    sluice_data_options options = sized<sluice_data_options>()) {
    options.name = name;
    EXPECT_EQ(sluice_wrap(context, SLUICE_HOST, homes.emplace_back().data(), size_bytes, &options,
                          &handles.emplace_back()),
              SLUICE_OK);
    return handles.back();
  }

  sluice_code try_acquire(sluice_flow flow, sluice_grant** grant, sluice_place place = 0) {
    auto options = sized<sluice_request_options>();
    options.name = "holder";
    return sluice_acquire_blocking(context, place, &flow, 1, &options, 0, grant);
  }
  sluice_grant* acquire(const sluice_data* data, std::uint32_t use, sluice_place place = 0) {
    sluice_grant* grant = nullptr;
    EXPECT_EQ(try_acquire({data, use, 0}, &grant, place), SLUICE_OK) << last_message();
    return grant;
  }
  void set(const sluice_data* data, char value, std::uint32_t commands = 0) {
    sluice_grant* grant = acquire(data, SLUICE_WRITE | commands);
    std::memset(sluice_grant_data(grant, 0), value, sluice_data_size(data));
    EXPECT_EQ(sluice_grant_release_now(grant, nullptr, nullptr), SLUICE_OK);
  }
  sluice_usage usage(sluice_place device = 0) {
    auto now = sized<sluice_usage>();
    EXPECT_EQ(sluice_get_usage(context, device, &now), SLUICE_OK);
    return now;
  }

  Card card;
  Card other;
  std::deque<std::array<char, 1024>> homes;
  std::deque<sluice_data*> handles;
  sluice_context* context = nullptr;
  Heard heard;
};

TEST_F(CInterface, ValuesGoToTheSpillFolderAndToTheirFiles) {
  const Folder folder;
  const std::string spill_folder = folder.path();
  auto options = sized<sluice_context_options>();
  options.poll = true;
  options.mirror_budget_bytes = 256;
  options.spill_folder = spill_folder.c_str();
  options.spill_budget_bytes = 1024;
  sluice_context_destroy(context);
  ASSERT_EQ(sluice_context_create(&options, &context), SLUICE_OK);
  ASSERT_EQ(add(card, 256), SLUICE_OK);
  folder.write("file", "abcd");
  ASSERT_EQ(sluice_wrap_file(context, (folder / "file").c_str(), 1, 2, nullptr, &handles.emplace_back()),
            SLUICE_OK);
  set(handles.back(), 'x');
  ASSERT_EQ(sluice_retire_blocking(context, handles.back(), SLUICE_KEEP, -1), SLUICE_OK);
  std::string text;
  std::ifstream(folder / "file") >> text;
  EXPECT_EQ(text, "axxd");

  sluice_code code = SLUICE_OK;
  for (int count = 0; count < 7; ++count) {
    ASSERT_EQ(sluice_temporary(context, 256, nullptr, &handles.emplace_back()), SLUICE_OK);
    const sluice_flow flow{handles.back(), SLUICE_WRITE, 0};
    ASSERT_EQ(code, SLUICE_OK);
    sluice_submit(
        context, 0, &flow, 1, nullptr, [](const sluice_launch*, void*) { return 0; }, nullptr, nullptr,
        nullptr);
    code = sluice_wait_idle(context, -1);
  }
  EXPECT_EQ(code, SLUICE_DISK_FULL);
  auto tiers = sized<sluice_host_usage>();
  ASSERT_EQ(sluice_get_host_usage(context, &tiers), SLUICE_OK);
  EXPECT_EQ(tiers.spilled_bytes, 1024);
  EXPECT_EQ(tiers.peak_mirror_bytes, 256);
  EXPECT_EQ(tiers.disk_written_bytes, 1026);
  EXPECT_EQ(sluice_wrap_file(context, (folder / "none").c_str(), 0, 1, nullptr, &handles.emplace_back()),
            SLUICE_IO_ERROR);
  EXPECT_EQ(sluice_wrap_file(context, nullptr, 0, 1, nullptr, &handles.emplace_back()),
            SLUICE_INVALID_ARGUMENT);
}

TEST_F(CInterface, APoolIsResizedInPlaceOrComesFromTheCallersAllocator) {
  sluice_backend_ops ops = Card::ops();
  ops.allocate_pool = [](void*, std::size_t, sluice_pool* pool) -> sluice_code {
    return *pool = {std::aligned_alloc(256, 4096), 4096, 512}, SLUICE_OK;
  };
  ops.resize_pool = [](void* self, void*, std::size_t old_bytes, std::size_t new_bytes) -> sluice_code {
    return Card::of(self).calls.push_back(std::to_string(old_bytes) + " to " + std::to_string(new_bytes)),
           SLUICE_OK;
  };
  auto options = sized<sluice_device_options>();
  options.capacity_bytes = 2048;
  const auto add_and_shrink = [&] {
    sluice_backend* backend = nullptr;
    sluice_place place = 0;
    ASSERT_EQ(sluice_backend_create(&ops, &other, &backend), SLUICE_OK);
    ASSERT_EQ(sluice_add_device(context, backend, &options, &place), SLUICE_OK);
    ASSERT_EQ(sluice_set_capacity_blocking(context, place, 1280, -1), SLUICE_OK);
  };
  add_and_shrink();
  EXPECT_THAT(std::exchange(other.calls, {}), ElementsAre("2048 to 1024", "1024 to 1280"));

  options.user = &card;
  options.allocate = [](std::size_t size_bytes, void* user) {
    return Card::of(user).calls.push_back(std::to_string(size_bytes)), std::aligned_alloc(256, size_bytes);
  };
  options.deallocate = [](void* memory, std::size_t, void* user) {
    Card::of(user).calls.emplace_back("free"), std::free(memory);
  };
  add_and_shrink();
  EXPECT_THAT(card.calls, ElementsAre("2048", "free", "1280"));
}

TEST_F(CInterface, APartIsUsedLikeAnyDatum) {
  const sluice_data* whole = wrap("whole");
  auto box = sized<sluice_box>();
  box.offset_bytes = 250;
  box.row_bytes = 8;
  EXPECT_EQ(sluice_part(context, whole, &box, "edge", &handles.emplace_back()), SLUICE_INVALID_ARGUMENT);
  EXPECT_THAT(last_message(), HasSubstr("'edge' of 'whole'"));
  box = {sizeof box, 16, 8, 1, 0, 2, 128};
  ASSERT_EQ(sluice_part(context, whole, &box, nullptr, &handles.emplace_back()), SLUICE_OK);
  sluice_grant* grant = acquire(handles.back(), SLUICE_WRITE, SLUICE_HOST);
  EXPECT_EQ(sluice_grant_size(grant, 0), 16);
  static_cast<char*>(sluice_grant_data(grant, 0))[sluice_grant_plane_pitch(grant, 0)] = 9;
  sluice_grant_release_now(grant, nullptr, nullptr);
  ASSERT_EQ(sluice_flush_blocking(context, whole, -1), SLUICE_OK);
  EXPECT_EQ(homes.back()[144], 9);
}

TEST_F(CInterface, AWriterAsksForASizeAndSaysWhatItUsed) {
  ASSERT_EQ(sluice_temporary(context, 1, "list", &handles.emplace_back()), SLUICE_OK);
  const sluice_flow output{handles.back(), SLUICE_WRITE, 0};
  sluice_new_size size{0, 400};
  auto options = sized<sluice_request_options>();
  options.sizes = &size;
  options.size_count = 1;
  const sluice_body use_half = [](const sluice_launch* on, void*) {
    return static_cast<int>(sluice_launch_shrink(on, 0, sluice_launch_size(on, 0) / 2));
  };
  ASSERT_EQ(sluice_submit(context, 0, &output, 1, &options, use_half, nullptr, nullptr, nullptr), SLUICE_OK);
  ASSERT_EQ(sluice_wait_idle(context, -1), SLUICE_OK) << last_message();
  EXPECT_EQ(sluice_data_size(output.data), 200);
  sluice_grant* grant = acquire(output.data, SLUICE_UPDATE);
  EXPECT_EQ(sluice_grant_shrink(grant, 0, 201), SLUICE_INVALID_ARGUMENT);
  sluice_grant_release_now(grant, nullptr, nullptr);
  size.flow = 1;
  EXPECT_EQ(sluice_submit(context, 0, &output, 1, &options, use_half, nullptr, nullptr, nullptr),
            SLUICE_INVALID_ARGUMENT);
}

TEST_F(CInterface, TasksAddCommuteAndHaveWorkspaces) {
  const sluice_data* sum = wrap("sum");
  auto reduction = sized<sluice_reduction>();
  reduction.start = [](const sluice_launch* on, void*) {
    return *static_cast<char*>(sluice_launch_data(on, 0)) = 0, 0;
  };
  EXPECT_EQ(sluice_set_reduction(context, sum, &reduction), SLUICE_INVALID_ARGUMENT);
  EXPECT_THAT(last_message(), HasSubstr("no merge body"));
  reduction.merge = [](const sluice_launch* on, void*) {
    *static_cast<unsigned char*>(sluice_launch_data(on, 0)) +=
        *static_cast<unsigned char*>(sluice_launch_data(on, 1));
    return 0;
  };
  ASSERT_EQ(sluice_set_reduction(context, sum, &reduction), SLUICE_OK);

  auto options = sized<sluice_request_options>();
  options.workspace_bytes = 16;
  const sluice_flow share{sum, SLUICE_ADD, 0};
  const sluice_body add_one = [](const sluice_launch* on, void*) {
    ++*static_cast<char*>(sluice_launch_data(on, 0));
    return sluice_launch_workspace(on) ? 0 : 1;
  };
  for (const sluice_place place : {sluice_place{0}, sluice_place{SLUICE_HOST}}) {
    ASSERT_EQ(sluice_submit(context, place, &share, 1, &options, add_one, nullptr, nullptr, nullptr),
              SLUICE_OK);
  }
  ASSERT_EQ(sluice_wait_idle(context, -1), SLUICE_OK) << last_message();

  const sluice_flow commuting{sum, SLUICE_COMMUTE, 0};
  sluice_grant* first = nullptr;
  ASSERT_EQ(sluice_acquire_blocking(context, SLUICE_HOST, &commuting, 1, &options, -1, &first), SLUICE_OK);
  EXPECT_EQ(*static_cast<char*>(sluice_grant_data(first, 0)), 2);
  EXPECT_NE(sluice_grant_workspace(first), nullptr);
  sluice_grant* second = nullptr;
  EXPECT_EQ(try_acquire(commuting, &second), SLUICE_TIMED_OUT);
  EXPECT_EQ(try_acquire({sum, SLUICE_COMMUTE | SLUICE_ADD, 0}, &second), SLUICE_INVALID_ARGUMENT);
  EXPECT_EQ(sluice_grant_release_now(first, nullptr, nullptr), SLUICE_OK);
}

TEST_F(CInterface, ASequenceRunsTasksInProgramOrder) {
  auto settings = sized<sluice_sequence_options>();
  settings.window = 4;
  sluice_sequence* tasks = nullptr;
  ASSERT_EQ(sluice_sequence_create(context, &settings, &tasks), SLUICE_OK);
  const std::array<sluice_flow, 3> flows = {
      {{wrap("A"), SLUICE_UPDATE, 0}, {wrap("B"), SLUICE_UPDATE, 0}, {wrap("C"), SLUICE_UPDATE, 0}}};
  const sluice_body add_one = [](const sluice_launch* on, void*) {
    return ++*static_cast<char*>(sluice_launch_data(on, 0)), 0;
  };
  auto options = sized<sluice_task_options>();
  options.place = SLUICE_HOST;
  for (std::size_t task = 0; task < 30; ++task) {
    options.has_place = task % 7 == 0;
    options.done = task == 0 ? Heard::done : nullptr;
    ASSERT_EQ(sluice_sequence_insert(tasks, &flows[task % 3], 1, &options, add_one, &heard), SLUICE_OK);
  }
  ASSERT_EQ(sluice_sequence_wait(tasks, -1), SLUICE_OK);
  EXPECT_EQ(heard.code, SLUICE_OK);
  sluice_grant* grant = nullptr;
  ASSERT_EQ(sluice_sequence_acquire_blocking(tasks, SLUICE_HOST, flows.data(), 1, nullptr, -1, &grant),
            SLUICE_OK);
  EXPECT_EQ(*static_cast<char*>(sluice_grant_data(grant, 0)), 10);
  options.name = "last";
  options.done = Heard::done;
  EXPECT_EQ(sluice_sequence_insert(
                tasks, flows.data(), 1, &options, [](const sluice_launch*, void*) { return 7; }, &heard),
            SLUICE_OK);
  EXPECT_EQ(sluice_sequence_wait(tasks, 0), SLUICE_TIMED_OUT);
  EXPECT_EQ(sluice_grant_release_now(grant, nullptr, nullptr), SLUICE_OK);
  EXPECT_EQ(sluice_sequence_wait(tasks, -1), SLUICE_TASK_FAILED);
  EXPECT_THAT(last_message(), HasSubstr("'last'"));
  EXPECT_THAT(heard.message, HasSubstr("it returned 7"));

  EXPECT_EQ(sluice_sequence_insert(tasks, flows.data(), 3, nullptr, add_one, nullptr), SLUICE_TOO_LARGE);
  EXPECT_EQ(sluice_sequence_insert(tasks, flows.data(), 1, nullptr, nullptr, nullptr),
            SLUICE_INVALID_ARGUMENT);
  EXPECT_EQ(sluice_sequence_wait(nullptr, 0), SLUICE_INVALID_ARGUMENT);
  sluice_sequence_destroy(tasks);
  sluice_sequence_destroy(nullptr);
}

TEST_F(CInterface, ALayerCanHearOfAReleaseAndPoisonADatum) {
  const sluice_data* data = wrap("A");
  sluice_grant* grant = acquire(data, SLUICE_READ);
  bool is_released = false;
  EXPECT_EQ(sluice_grant_after_release(
                grant, [](void* flag) { *static_cast<bool*>(flag) = true; }, &is_released),
            SLUICE_OK);
  EXPECT_FALSE(is_released);
  EXPECT_EQ(sluice_grant_release_now(grant, nullptr, nullptr), SLUICE_OK);
  EXPECT_TRUE(is_released);
  EXPECT_EQ(sluice_poison(context, data), SLUICE_OK);
  EXPECT_EQ(try_acquire({data, SLUICE_READ, 0}, &grant), SLUICE_POISONED);
}

TEST_F(CInterface, TheEvictionPolicyIsAChoiceAndAPlannedTaskIsNotGuessedFor) {
  std::vector<sluice_data*> loop;
  while (loop.size() < 20) loop.push_back(wrap("layer"));
  const auto loads = [&](std::size_t eviction, bool planned) {
    sluice_backend* backend = nullptr;
    sluice_host_device(nullptr, &backend);
    auto device_options = sized<sluice_device_options>();
    device_options.capacity_bytes = std::size_t{18} * 256;
    device_options.eviction = eviction;
    sluice_place device = 0;
    if (sluice_add_device(context, backend, &device_options, &device) != SLUICE_OK) return std::uint64_t{0};
    auto options = sized<sluice_request_options>();
    options.planned = planned;
    options.landed = true;
    for (std::size_t task = 0; task < 200; ++task) {
      const sluice_flow flow{loop[task % loop.size()], SLUICE_READ, 0};
      sluice_grant* grant = nullptr;
      EXPECT_EQ(sluice_acquire_blocking(context, device, &flow, 1, &options, -1, &grant), SLUICE_OK);
      sluice_grant_release_now(grant, nullptr, nullptr);
    }
    auto usage = sized<sluice_usage>();
    sluice_get_usage(context, device, &usage);
    EXPECT_EQ(usage.next_position, 200);
    auto counters = sized<sluice_counters>();
    sluice_get_counters(context, device, &counters);
    return counters.misses;
  };
  EXPECT_EQ(loads(SLUICE_EVICT_LRU, false), 200);
  EXPECT_EQ(loads(SLUICE_EVICT_ADAPTIVE, true), 200);
  EXPECT_THAT(loads(SLUICE_EVICT_ADAPTIVE, false), testing::AllOf(testing::Gt(20), testing::Lt(100)));
  EXPECT_EQ(loads(2, false), 0);
  EXPECT_THAT(last_message(), HasSubstr("eviction must be"));
}

TEST_F(CInterface, OfTwoThatWaitForEachOthersGrantsTheLessUrgentIsToldToBackOff) {
  std::array<sluice_grant*, 2> held = {acquire(wrap("a"), SLUICE_READ), acquire(wrap("b"), SLUICE_READ)};
  std::array<Heard, 2> answers;
  for (const int caller : {0, 1}) {
    auto options = sized<sluice_request_options>();
    options.priority = caller;
    options.holding = &held[caller];
    options.holding_count = 1;
    const sluice_flow flow{wrap("more"), SLUICE_READ, 0};
    ASSERT_EQ(sluice_acquire(context, 0, &flow, 1, &options, Heard::on_grant, &answers[caller], nullptr),
              SLUICE_OK);
  }
  EXPECT_EQ(answers[0].code, SLUICE_BACK_OFF);
  EXPECT_EQ(answers[1].code, std::nullopt);

  sluice_grant_release_now(held[0], nullptr, nullptr);
  ASSERT_EQ(answers[1].code, SLUICE_OK);
  sluice_grant_release_now(answers[1].grant, nullptr, nullptr);
  sluice_grant_release_now(held[1], nullptr, nullptr);
}

TEST_F(CInterface, ValuesComeHomeByPushOutFlushAndRetire) {
  const sluice_data* a = wrap("a");
  set(a, 1, SLUICE_PUSH_OUT);
  EXPECT_EQ(homes[0][0], 1);
  set(a, 2);
  EXPECT_EQ(sluice_flush_blocking(context, a, -1), SLUICE_OK);
  EXPECT_EQ(homes[0][0], 2);
  set(a, 3);
  EXPECT_EQ(sluice_flush(context, a, Heard::done, &heard, nullptr), SLUICE_OK);
  EXPECT_EQ(homes[0][0], 3);
  set(a, 4);
  EXPECT_EQ(sluice_data_version(a), 4);
  EXPECT_EQ(sluice_retire(context, a, SLUICE_DROP, Heard::done, &heard, nullptr), SLUICE_OK);
  EXPECT_EQ(heard.code, SLUICE_OK);
  EXPECT_EQ(homes[0][0], 3);
  EXPECT_EQ(sluice_retire_blocking(context, a, SLUICE_KEEP, -1), SLUICE_INVALID_ARGUMENT);
  EXPECT_STREQ(sluice_error_datum(sluice_last_error()), "a");
}

TEST_F(CInterface, DataHaveShapesHomesAndSharedHandles) {
  auto shape = sized<sluice_data_options>();
  shape.read_only = true;
  shape.rows = 3;
  shape.pitch_bytes = 100;
  const sluice_data* tile = wrap("tile", 10, shape);
  sluice_grant* grant = acquire(tile, SLUICE_READ, SLUICE_HOST);
  EXPECT_EQ(sluice_grant_pitch(grant, 0), 100);
  sluice_grant_release_now(grant, nullptr, nullptr);
  EXPECT_EQ(try_acquire({tile, SLUICE_UPDATE, 0}, &grant), SLUICE_INVALID_ARGUMENT);
  EXPECT_EQ(grant, nullptr);

  sluice_data* first = nullptr;
  ASSERT_EQ(sluice_temporary(context, 8, "scratch", &first), SLUICE_OK);
  ASSERT_EQ(sluice_data_share(first, &handles.emplace_back()), SLUICE_OK);
  sluice_data_destroy(first);
  EXPECT_STREQ(sluice_data_name(handles.back()), "scratch");
  set(handles.back(), 1, SLUICE_DISCARD_AFTER);
  EXPECT_EQ(try_acquire({handles.back(), SLUICE_READ, 0}, &grant), SLUICE_NO_VALUE);

  ASSERT_EQ(sluice_wrap(context, 0, homes.emplace_back().data(), 8, nullptr, &handles.emplace_back()),
            SLUICE_OK);
  set(handles.back(), 7);
  EXPECT_EQ(homes.back()[0], 7);
  EXPECT_EQ(sluice_discard(context, handles.back()), SLUICE_OK);
  EXPECT_EQ(sluice_flush_blocking(context, handles.back(), -1), SLUICE_NO_VALUE);
}

TEST_F(CInterface, AStallNamesItsHolderAndATicketCancels) {
  sluice_grant* held = acquire(wrap("large", 512), SLUICE_READ);
  const sluice_flow flow{wrap("a"), SLUICE_READ, 0};
  sluice_ticket ticket{};
  ASSERT_EQ(sluice_acquire(context, 0, &flow, 1, nullptr, Heard::on_grant, &heard, &ticket), SLUICE_OK);
  EXPECT_EQ(usage().parked_requests, 1);
  ASSERT_EQ(sluice_stall_report(context), SLUICE_STALLED);
  auto shortage = sized<sluice_shortage>();
  ASSERT_EQ(sluice_error_shortage(sluice_last_error(), &shortage), SLUICE_OK);
  EXPECT_THAT((std::array{shortage.needed_bytes, shortage.capacity_bytes, shortage.holders}),
              ElementsAre(256, 512, 1));
  std::size_t bytes = 0;
  EXPECT_STREQ(sluice_error_holder(sluice_last_error(), 0, &bytes), "holder");
  EXPECT_EQ(bytes, 512);
  EXPECT_EQ(sluice_error_holder(sluice_last_error(), 1, nullptr), nullptr);
  EXPECT_EQ(sluice_wait_idle(context, 0), SLUICE_TIMED_OUT);
  EXPECT_EQ(sluice_release_memory_blocking(context, 0, -1), SLUICE_BUSY);
  sluice_cancel(context, &ticket);
  EXPECT_EQ(heard.code, SLUICE_CANCELLED);
  EXPECT_EQ(heard.grant, nullptr);

  sluice_context_destroy(std::exchange(context, nullptr));
  EXPECT_EQ(sluice_grant_data(held, 0), nullptr);
  EXPECT_EQ(sluice_grant_release_now(held, nullptr, nullptr), SLUICE_OK);
  EXPECT_THAT(card.calls, ElementsAre("destroy"));
}

TEST_F(CInterface, AFailingBodyOrGrantPoisonsItsOutput) {
  const sluice_flow flow{wrap("a"), SLUICE_UPDATE, 0};
  auto options = sized<sluice_request_options>();
  options.name = "bad";
  const auto body = [](const sluice_launch* on, void*) {
    return static_cast<int>(sluice_launch_pitch(on, 0) + sluice_launch_stream_index(on));
  };
  ASSERT_EQ(sluice_submit(context, 0, &flow, 1, &options, body, Heard::done, &heard, nullptr), SLUICE_OK);
  EXPECT_EQ(heard.code, SLUICE_TASK_FAILED);
  EXPECT_THAT(heard.message, HasSubstr("returned 256"));
  EXPECT_THAT(card.calls, ElementsAre("bad")) << "the failure did not unwind through the back end's frame";
  EXPECT_EQ(sluice_flush_blocking(context, flow.data, -1), SLUICE_POISONED);
  sluice_grant_fail(acquire(flow.data, SLUICE_WRITE), "no reason", Heard::done, &heard);
  EXPECT_THAT(heard.message, HasSubstr("no reason"));
}

TEST_F(CInterface, AnExecutorGetsTheBodyAndASuccessorFollowsItsRelease) {
  std::vector<sluice_job*> jobs;
  sluice_executor* executor = nullptr;
  const auto post = [](sluice_job* job, void* all) {
    static_cast<std::vector<sluice_job*>*>(all)->push_back(job);
  };
  ASSERT_EQ(sluice_executor_create(post, &jobs, &executor), SLUICE_OK);
  auto options = sized<sluice_request_options>();
  options.executor = executor;
  bool released = false;
  const auto body = [](const sluice_launch* on, void* flag) {
    return sluice_launch_after_release(on, [](void* same) { *static_cast<bool*>(same) = true; }, flag);
  };
  ASSERT_EQ(sluice_submit(context, 0, nullptr, 0, &options, body, nullptr, &released, nullptr), SLUICE_OK);
  ASSERT_EQ(jobs.size(), 1);
  EXPECT_FALSE(released);
  sluice_job_run(jobs[0]);
  EXPECT_TRUE(released);
  sluice_executor_destroy(executor);
}

TEST_F(CInterface, MemoryIsResizedAndGivenBack) {
  ASSERT_EQ(add(other, 0), SLUICE_OK);
  EXPECT_EQ(sluice_device_count(context), 2);
  EXPECT_EQ(usage(1).capacity_bytes, 2304);
  EXPECT_EQ(sluice_link(context, 0, 1), SLUICE_OK) << last_message();
  EXPECT_EQ(sluice_set_capacity_blocking(context, 0, 1024, -1), SLUICE_OK);
  EXPECT_EQ(sluice_set_capacity(context, 0, 1 << 20, Heard::done, &heard, nullptr), SLUICE_OK);
  EXPECT_EQ(heard.code, SLUICE_OUT_OF_DEVICE_MEMORY);
  EXPECT_EQ(usage().capacity_bytes, 1024);
  EXPECT_EQ(sluice_release_memory(context, 0, Heard::done, &heard, nullptr), SLUICE_OK);
  EXPECT_FALSE(usage().has_pool);
  EXPECT_EQ(sluice_release_all_memory_blocking(context, -1), SLUICE_OK);
  EXPECT_FALSE(usage(1).has_pool);

  other.reaches = false;
  EXPECT_EQ(sluice_pin(context, homes.emplace_back().data(), 100), SLUICE_OK);
  EXPECT_EQ(sluice_unpin(context, homes.back().data()), SLUICE_OK);
  EXPECT_THAT(other.calls, ElementsAre("pin", "unpin"));
}

TEST_F(CInterface, TenantsLimitsAndALatePoolReachTheCore) {
  sluice_context_destroy(context);
  const sluice_tenant first{sizeof first, "first", 0, 0, true, 0};
  const sluice_tenant second{sizeof second, "second", 0.5, 0, false, 0};
  const std::array tenants = {&first, &second};
  auto options = sized<sluice_context_options>();
  options.tenants = tenants.data();
  options.tenant_count = tenants.size();
  ASSERT_EQ(sluice_context_create(&options, &context), SLUICE_OK) << last_message();
  const sluice_backend_ops ops = Card::ops();
  sluice_backend* backend = nullptr;
  sluice_backend_create(&ops, &other, &backend);
  const sluice_device_options late{sizeof late,      0,       0,       0,      0.5, 256, 512, true, 0,
                                   SLUICE_EVICT_LRU, nullptr, nullptr, nullptr};
  sluice_place device = 0;
  ASSERT_EQ(sluice_add_device(context, backend, &late, &device), SLUICE_OK);
  EXPECT_FALSE(usage().has_pool);

  auto request = sized<sluice_request_options>();
  request.tenant = 1;
  const sluice_flow flow{wrap("a"), SLUICE_READ, 0};
  sluice_grant* grant = nullptr;
  ASSERT_EQ(sluice_acquire_blocking(context, device, &flow, 1, &request, -1, &grant), SLUICE_OK);
  sluice_grant_release_now(grant, nullptr, nullptr);
  std::size_t bytes = 0;
  EXPECT_EQ(sluice_get_tenant_bytes(context, device, 1, &bytes), SLUICE_OK);
  EXPECT_EQ(bytes, 256);
  EXPECT_EQ(sluice_limit_pool_blocking(context, device, 512, -1), SLUICE_OK);
  EXPECT_EQ(usage().capacity_bytes, 512);
  EXPECT_EQ(sluice_largest_task_bytes(context, device, 0, &bytes), SLUICE_OK);
  EXPECT_EQ(bytes, 1024);
  EXPECT_EQ(sluice_limit_pool(context, device, SIZE_MAX, nullptr, nullptr, nullptr), SLUICE_OK);
  EXPECT_EQ(sluice_wait_idle(context, -1), SLUICE_OK);
  EXPECT_EQ(usage().capacity_bytes, 1024);
}

TEST_F(CInterface, ASchedulersQuestionsAreAnswered) {
  const std::array flows = {sluice_flow{wrap("far"), SLUICE_READ, 0},
                            sluice_flow{wrap("near"), SLUICE_READ | SLUICE_NEXT_USE, 3}};
  ASSERT_EQ(sluice_prefetch(context, 0, &flows[1], 1, nullptr, Heard::done, &heard, nullptr), SLUICE_OK);
  std::size_t answer = 0;
  EXPECT_EQ(sluice_missing_bytes(context, 0, flows.data(), 2, &answer), SLUICE_OK);
  EXPECT_EQ(answer, 256);
  const std::array tasks = {flows.data(), &flows[1]};
  const std::array<std::size_t, 2> counts = {2, 1};
  EXPECT_EQ(sluice_cheapest(context, 0, tasks.data(), counts.data(), 2, &answer), SLUICE_OK);
  EXPECT_EQ(answer, 1);

  const std::array<std::uint32_t, 4> successors = {0, SLUICE_REMOTE, SLUICE_HOST_ONLY, SLUICE_UNLINKED};
  EXPECT_FALSE(sluice_needs_push_out(successors.data(), 2, SLUICE_NETWORK_READS_DEVICE));
  for (const std::size_t index : {1, 2, 3}) EXPECT_TRUE(sluice_needs_push_out(&successors.at(index), 1, 0));
  const std::array consumers = {sluice_consumer{3, 0}, sluice_consumer{3, SLUICE_HOST_ONLY}};
  EXPECT_EQ(sluice_receiving_place(consumers.data(), 1, SLUICE_NETWORK_WRITES_DEVICE), 3);
  EXPECT_EQ(sluice_receiving_place(consumers.data(), 2, SLUICE_NETWORK_WRITES_DEVICE), SLUICE_HOST);
  EXPECT_EQ(sluice_receiving_place(consumers.data(), 1, SLUICE_NETWORK_WRITES_DEVICE | SLUICE_MESSAGE_PACKED),
            SLUICE_HOST);
}

TEST_F(CInterface, ALostDeviceIsReportedWithItsData) {
  set(wrap("victim"), 1);
  void* stream = nullptr;
  ASSERT_EQ(sluice_compute_stream(context, 0, 0, &stream), SLUICE_OK);
  sluice_grant* grant = acquire(wrap("input"), SLUICE_READ);
  EXPECT_EQ(sluice_grant_order(grant, stream), SLUICE_OK);
  card.health = SLUICE_DEVICE_LOST;
  sluice_grant_release(grant, stream, Heard::done, &heard);
  EXPECT_EQ(sluice_health(context, 0), SLUICE_DEVICE_LOST);
  EXPECT_THAT(last_message(), HasSubstr("the record function of card gave 7 (device_lost)"));
  std::vector<std::string> texts;
  EXPECT_EQ(sluice_lost_data(context, collect, &texts), SLUICE_OK);
  EXPECT_EQ(sluice_audit(context, collect, &texts), SLUICE_OK);
  EXPECT_EQ(sluice_report(context, SLUICE_TRACE, collect, &texts), SLUICE_OK);
  EXPECT_THAT(texts, ElementsAre("victim", HasSubstr("w:victim.0")));
}

TEST_F(CInterface, StructsOfAnOlderOrANewerCallerWork) {
  set(wrap("a"), 1);
  struct {
    sluice_counters counters;
    std::uint64_t unknown;
  } newer{{}, 99};
  newer.counters.struct_size = sizeof newer;
  ASSERT_EQ(sluice_get_counters(context, 0, &newer.counters), SLUICE_OK);
  EXPECT_EQ(newer.unknown, 0);
  sluice_counters older{};
  older.struct_size = offsetof(sluice_counters, hits);
  older.hits = 99;
  ASSERT_EQ(sluice_get_counters(context, 0, &older), SLUICE_OK);
  EXPECT_THAT((std::array{older.tasks, older.hits}), ElementsAre(1, 99));

  struct {
    sluice_backend_options options;
    std::uint64_t unknown;
  } given{{sizeof(std::size_t), 100'000, false, 0}, 0};
  const auto open = [&] {
    sluice_backend* backend = nullptr;
    const sluice_code code = sluice_host_device(&given.options, &backend);
    sluice_backend_destroy(backend);
    return code;
  };
  EXPECT_EQ(open(), SLUICE_OK) << "what lies past struct_size is not read";
  given.options = {sizeof given, 1, false, 0};
  EXPECT_EQ(open(), SLUICE_OK);
  given.unknown = 1;
  EXPECT_EQ(open(), SLUICE_INVALID_ARGUMENT);
  given.options.struct_size = 0;
  EXPECT_EQ(open(), SLUICE_INVALID_ARGUMENT);
  EXPECT_THAT(last_message(), HasSubstr("struct_size is 0"));
}

TEST_F(CInterface, BadInputIsNamedAndGetsNoCallback) {
  const auto refusal = [](sluice_code code) {
    return code == SLUICE_INVALID_ARGUMENT ? last_message() : "accepted";
  };
  const auto request = [&](sluice_context* on, sluice_flow flow) {
    return refusal(sluice_acquire(on, 0, &flow, 1, nullptr, Heard::on_grant, &heard, nullptr));
  };
  const sluice_data* a = wrap("a");
  EXPECT_EQ(request(nullptr, {a, SLUICE_READ, 0}), "context is null");
  EXPECT_EQ(request(context, {nullptr, SLUICE_READ, 0}), "a flow's data is null");
  EXPECT_THAT(request(context, {a, 0, 0}), HasSubstr("flow 0 has no mode"));
  EXPECT_THAT(request(context, {a, SLUICE_READ | 1024, 0}), HasSubstr("flow 0"));
  EXPECT_THAT(refusal(sluice_retire(context, a, 2, Heard::done, &heard, nullptr)), HasSubstr("SLUICE_KEEP"));
  EXPECT_EQ(heard.code, std::nullopt);

  void* stream = nullptr;
  std::vector<std::string> texts;
  EXPECT_THAT(refusal(sluice_compute_stream(context, 0, 1, &stream)), HasSubstr("no compute stream 1"));
  EXPECT_THAT(refusal(sluice_health(context, 5)), HasSubstr("no device 5"));
  EXPECT_THAT(refusal(sluice_report(context, 256, collect, &texts)), HasSubstr("no such report"));
  EXPECT_THAT(
      refusal(sluice_wrap(context, SLUICE_HOST, homes[0].data(), 8, nullptr, &handles.emplace_back())),
      HasSubstr("overlaps"));
  sluice_backend_ops ops = Card::ops();
  ops.query = nullptr;
  sluice_backend* backend = nullptr;
  EXPECT_EQ(refusal(sluice_backend_create(&ops, &other, &backend)), "query is null");
  EXPECT_EQ(add(other, 1 << 20), SLUICE_OUT_OF_DEVICE_MEMORY);
  EXPECT_THAT(other.calls, ElementsAre("destroy"));
  EXPECT_STREQ(sluice_code_name(SLUICE_TOO_LARGE), "too_large");
  EXPECT_STREQ(sluice_code_name(256), "unknown");
  EXPECT_THAT(sluice_version(), testing::MatchesRegex("[0-9]+\\.[0-9]+\\.[0-9]+"));
}

TEST(CBugHandler, IsTheOneThatTheLibraryWillCall) {
  const auto handler = +[](const char* /*invariant*/) {};
  sluice_set_bug_handler(handler);
  EXPECT_EQ(sluice::set_bug_handler(nullptr), handler);
}

}  // namespace
}  // namespace sluice::test
