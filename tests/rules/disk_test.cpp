// The spill file, and data whose homes are in files.
#include <sys/resource.h>
#include <sys/stat.h>

#include <cerrno>
#include <filesystem>
#include <fstream>

#include "support/disk_faults.hpp"
#include "support/folder.hpp"
#include "support/rig.hpp"

namespace sluice::test {
namespace {

class Disk : public Rig {
 protected:
  ~Disk() override { disarm_disk(); }

  void spill(std::size_t host_blocks, std::size_t disk_bytes = SIZE_MAX) {
    restart({.mirror_budget_bytes = host_blocks * block,
             .journal_entries = 1000,
             .spill_folder = folder.path(),
             .spill_budget_bytes = disk_bytes});
  }
  HostUsage tiers() { return context->host_usage(); }

  // Its blocks hold 1, 2, 3...
  std::vector<Data> in_file(int count, FileAccess access = FileAccess::read_write) {
    std::string bytes;
    for (int index = 0; index < count; ++index) bytes.append(block, static_cast<char>(index + 1));
    folder.write("file", bytes);
    std::vector<Data> data;
    for (int index = 0; index < count; ++index) {
      data.push_back(context->wrap_file(path, index * block, block, access, "f" + std::to_string(index)));
    }
    return data;
  }
  [[nodiscard]] int byte_in_file(std::streamoff offset) const {
    return std::ifstream(path).seekg(offset).get();
  }

  // Those of this process that lead into the folder.
  [[nodiscard]] std::vector<std::string> open_files() const {
    std::vector<std::string> found;
    for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd")) {
      std::error_code gone;
      const std::string target = std::filesystem::read_symlink(entry, gone);
      if (target.starts_with(std::filesystem::canonical(folder.path()).string())) {
        found.push_back(entry.path());
      }
    }
    return found;
  }

  const Folder folder;
  const std::string path = folder / "file";
};

TEST_F(Disk, FarMoreValuesThanDeviceAndHostHoldAllComeBack) {
  spill(2);
  const Place gpu = add_device(2);
  std::vector<Data> data = temporaries(gpu, 40);
  for (int index = 0; index < 40; ++index) {
    EXPECT_EQ(value_at(index % 3 ? gpu : host, data[index]), index + 1);
  }
  EXPECT_EQ(tiers().peak_mirror_bytes, 2 * block);
  EXPECT_LE(tiers().disk_written_bytes, 40 * block) << "a value is written once";
  EXPECT_THAT(context->report(Report::timeline), AllOf(HasSubstr("disk writes"), HasSubstr("disk reads")));
  EXPECT_THAT(context->report(Report::counters_json), HasSubstr("\"disk_read_bytes\":"));
  data.clear();
  EXPECT_EQ(tiers().spilled_bytes + tiers().mirror_bytes, 0);
}

TEST_F(Disk, NothingIsSpilledWhileTheHostHasRoom) {
  spill(8);
  temporaries(add_device(1), 9);
  EXPECT_EQ(tiers().disk_written_bytes, 0);
}

TEST_F(Disk, TheMirrorWithTheFarthestNextUseIsSpilled) {
  spill(2);
  const Place gpu = add_device(1);
  std::vector<Data> data;
  for (const Position next_use : {10, 100, 11, 12}) {
    run(gpu, {write(data.emplace_back(context->temporary(block))).next_use(next_use)});
  }
  EXPECT_TRUE(is_on(host, data[0]));
  EXPECT_FALSE(is_on(host, data[1]));
}

TEST_F(Disk, TheNextVictimsAreWrittenAheadOfNeed) {
  spill(16);
  const std::vector<Data> data = temporaries(host, 17);
  const std::uint64_t parks = tiers().parks;
  const Data next = context->temporary(block);
  EXPECT_TRUE(submit(host, {write(next)}).ok());
  EXPECT_EQ(tiers().parks, parks);
}

TEST_F(Disk, ADeviceGoesOnWhileGrantsFillTheHost) {
  spill(1);
  const Place gpu = add_device(1);
  hold(host, {write(context->temporary(block))});
  const std::vector<Data> data = temporaries(gpu, 3);
  for (int index = 0; index < 3; ++index) EXPECT_EQ(value_at(gpu, data[index]), index + 1);
}

TEST_F(Disk, ADatumLargerThanTheHostPassesItInPieces) {
  spill(1);
  const Place gpu = add_device(16, {}, {.staging_bytes = 4 * block});
  const std::vector<Data> data = temporaries(gpu, 2, 16);
  const Outcome& reader = hold(gpu, {read(data[0])}, {.arrival = Arrival::landed});
  EXPECT_EQ(std::string(reader.grant.data<char>(0), 16 * block), std::string(16 * block, 1));
  EXPECT_EQ(tiers().peak_mirror_bytes, 0);
  EXPECT_EQ(run(host, {read(data[1])}).code(), Code::out_of_host_memory);
}

TEST_F(Disk, TwoDevicesShareOneMirrorWithoutReadingAnythingTwice) {
  spill(1);
  const std::vector<Data> data = in_file(2);
  const Outcome& first = submit(add_device(1), {read(data[0])});
  const Outcome& second = run(add_device(1), {read(data[1])});
  EXPECT_TRUE(first.ok() && second.ok());
  EXPECT_EQ(tiers().disk_read_bytes, 2 * block);
}

TEST_F(Disk, TheSpillFileHasNoNameIsPrivateAndGoesWithTheContext) {
  spill(1);
  const std::vector<Data> data = temporaries(host, 3);
  EXPECT_TRUE(std::filesystem::is_empty(folder.path()));
  ASSERT_EQ(open_files().size(), 1);
  struct stat facts = {};
  ASSERT_EQ(stat(open_files().front().c_str(), &facts), 0);
  EXPECT_EQ(facts.st_nlink, 0);
  EXPECT_EQ(facts.st_mode & (S_IRWXG | S_IRWXO), 0);
  context.reset();
  EXPECT_THAT(open_files(), IsEmpty());
}

TEST_F(Disk, AFolderThatIsNotThereIsRefusedAtOnce) {
  const Status refused = thrown_by([&] { Context({.spill_folder = folder / "missing"}); });
  EXPECT_EQ(refused.code(), Code::io_error);
  EXPECT_THAT(refused.message(),
              AllOf(HasSubstr("spill_folder"), HasSubstr("missing'"), HasSubstr("No such file")));
}

TEST_F(Disk, ASpentSpillBudgetIsNamedAndItsRoomIsReused) {
  spill(1, 2 * block);
  const std::vector<Data> data = temporaries(host, 3);
  const Data more = context->temporary(block);
  const Outcome& refused = run(host, {write(more)});
  EXPECT_EQ(refused.code(), Code::disk_full);
  EXPECT_THAT(refused.message(), HasSubstr("spill_budget_bytes: 512 of 512"));
  ASSERT_TRUE(context->discard(data[0]));
  set(host, more, 4);
  EXPECT_EQ(value_at(add_device(1), data[2]), 3);
}

TEST_F(Disk, AWaiterFindsTheRoomThatTheDiskHasGainedWhileItWasParked) {
  spill(2, 2 * block);
  const std::vector<Data> data = temporaries(host, 4);
  Outcome& holder = hold(host, {read(data[3]).discard_after()});
  const Outcome& parked = run(host, {write(context->temporary(2 * block))});
  EXPECT_FALSE(parked.ended());
  ASSERT_TRUE(context->discard(data[0]));
  release(holder);
  EXPECT_TRUE(parked.ok()) << parked.message();
}

struct Trouble {
  int error;
  Code code;
  const char* words;
};

TEST_F(Disk, AFailedWriteIsNamedAndKeepsTheValueWhereItWas) {
  for (const auto& [error, code, words] :
       {Trouble{ENOSPC, Code::disk_full, "No space"}, Trouble{EDQUOT, Code::disk_full, "quota"},
        Trouble{EIO, Code::io_error, "Input/output"},
        Trouble{DiskFault::comes_short, Code::io_error, "short write"}}) {
    for (const std::size_t host_blocks : {0, 1}) {
      spill(host_blocks);
      const Place gpu = add_device(1);
      const std::vector<Data> data = temporaries(gpu, 1 + static_cast<int>(host_blocks));
      disk_writes.arm(error, always);
      const Data more = context->temporary(block);
      const Outcome& refused = run(gpu, {write(more)});
      EXPECT_EQ(refused.code(), code) << refused.message();
      EXPECT_THAT(refused.message(), AllOf(HasSubstr(words), HasSubstr("spill file")));
      disarm_disk();
      set(gpu, more, 9);
      for (std::size_t index = 0; index < data.size(); ++index) {
        EXPECT_EQ(value_at(gpu, data[index]), index + 1);
      }
    }
  }
}

TEST_F(Disk, AFailedReadIsNamedGivesNoValueAndCanBeTriedAgain) {
  for (const auto& [error, code, words] : {Trouble{EIO, Code::io_error, "Input/output"},
                                           Trouble{DiskFault::comes_short, Code::io_error, "short read"}}) {
    for (const std::size_t host_blocks : {0, 1}) {
      spill(host_blocks);
      const Place gpu = add_device(1);
      const std::vector<Data> data = temporaries(gpu, 3);
      disk_reads.arm(error, always);
      const Outcome& refused = run(gpu, {read(data[0])});
      EXPECT_EQ(refused.code(), code) << refused.message();
      EXPECT_THAT(refused.message(), AllOf(HasSubstr(words), HasSubstr("'t0'")));
      EXPECT_FALSE(refused.launched);
      disarm_disk();
      EXPECT_EQ(value_at(gpu, data[0]), 1);
    }
  }
}

TEST_F(Disk, OnceTheKernelHasLostAWriteNothingInThatFileIsTrusted) {
  spill(1);
  const std::vector<Data> data = temporaries(host, 3);
  ASSERT_TRUE(context->discard(data[2]));
  late_disk_writes.arm(EIO);
  EXPECT_EQ(run(host, {read(data[0])}).code(), Code::io_error);
  EXPECT_EQ(run(host, {read(data[1])}).code(), Code::io_error);
}

TEST_F(Disk, CallsThatAreInterruptedOrMoveOnlyAPartGoOn) {
  spill(1);
  disk_writes.arm(DiskFault::comes_in_halves, always);
  disk_reads.arm(EINTR, 3);
  const std::vector<Data> data = temporaries(host, 2);
  EXPECT_EQ(std::string(hold(host, {read(data[0])}).grant.data<char>(0), block), std::string(block, 1));
}

TEST_F(Disk, ALimitOnTheSizeOfFilesIsAnErrorAndNoSignal) {
  spill(1);
  const std::vector<Data> data = temporaries(host, 2);
  rlimit usual{};
  ASSERT_EQ(getrlimit(RLIMIT_FSIZE, &usual), 0);
  const rlimit low{block, usual.rlim_max};
  setrlimit(RLIMIT_FSIZE, &low);
  const Status refused = context->acquire_blocking(host, {read(data[0])}).status();
  setrlimit(RLIMIT_FSIZE, &usual);
  EXPECT_EQ(refused.code(), Code::disk_full);
}

TEST_F(Disk, FlushAndRetireReportWhenTheBytesAreInTheFile) {
  const Place gpu = add_device(2);
  const std::vector<Data> data = in_file(3);
  EXPECT_THAT(run(gpu, {update(data[1])}, 7, block).saw, ElementsAre(2));
  EXPECT_EQ(byte_in_file(block), 2);
  ASSERT_TRUE(context->flush_blocking(data[1]));
  EXPECT_THAT((std::array{byte_in_file(block - 1), byte_in_file(block), byte_in_file(2 * block - 1),
                          byte_in_file(2 * block)}),
              ElementsAre(1, 7, 7, 3));
  set(host, data[1], 8);
  ASSERT_TRUE(context->retire_blocking(data[1]));
  EXPECT_EQ(byte_in_file(block), 8);
  EXPECT_EQ(tiers().disk_written_bytes, 2 * block);
  EXPECT_EQ(value_at(gpu, context->wrap_file(path, block, block, FileAccess::read_only)), 8);
}

TEST_F(Disk, AFileLargerThanTheHostNeedsNoSpillFolder) {
  restart({.mirror_budget_bytes = 2 * block});
  const Place gpu = add_device(1);
  const std::vector<Data> data = in_file(16);
  for (int index = 0; index < 16; ++index) run(gpu, {update(data[index])}, index + 21, block);
  for (const Data& each : data) ASSERT_TRUE(context->retire_blocking(each));
  for (int index = 0; index < 16; ++index) EXPECT_EQ(byte_in_file(index * std::streamoff{block}), index + 21);
  EXPECT_THAT(open_files(), IsEmpty());
}

TEST_F(Disk, ARetireThatCannotWriteLeavesTheDatumAsItWas) {
  const Data data = in_file(1)[0];
  set(host, data, 5);
  disk_writes.arm(ENOSPC);
  EXPECT_EQ(context->retire_blocking(data).code(), Code::disk_full);
  EXPECT_EQ(value_at(host, data), 5);
  ASSERT_TRUE(context->retire_blocking(data));
  EXPECT_EQ(byte_in_file(block - 1), 5);
}

TEST_F(Disk, AFileThatWasCutShortGivesAnError) {
  const std::vector<Data> data = in_file(2, FileAccess::read_only);
  std::filesystem::resize_file(path, block + 10);
  EXPECT_THAT(run(host, {read(data[1])}).message(), AllOf(HasSubstr("'f1'"), HasSubstr("after 10 bytes")));
  EXPECT_EQ(value_at(host, data[0]), 1);
}

TEST_F(Disk, BadRangesAndFilesAreRefusedByName) {
  const std::vector<Data> data = in_file(2, FileAccess::read_only);
  const auto refusal = [&](const std::string& of, std::uint64_t offset, std::size_t size_bytes) {
    return thrown_by([&] { context->wrap_file(of, offset, size_bytes, FileAccess::read_only, "new"); })
        .message();
  };
  folder.link("alias", path);
  ASSERT_EQ(mkfifo((folder / "pipe").c_str(), S_IRUSR), 0);
  EXPECT_THAT(refusal(folder / "alias", block - 1, 1),
              AllOf(HasSubstr("'new'"), HasSubstr("overlaps that of 'f0'")));
  EXPECT_THAT(refusal(path, 2 * block, 1), HasSubstr("has only 512 bytes"));
  EXPECT_THAT(refusal(path, UINT64_MAX, 2), HasSubstr("has only 512 bytes"));
  EXPECT_THAT(refusal(folder / "missing", 0, 1), HasSubstr("No such file"));
  EXPECT_THAT(refusal(folder.path(), 0, 1), HasSubstr("not a regular file"));
  EXPECT_THAT(refusal(folder / "pipe", 0, 0), HasSubstr("not a regular file"));
  EXPECT_THAT(refusal(path + std::string(1, '\0'), 0, 1), HasSubstr("zero byte"));
  EXPECT_EQ(refusal(path, 2 * block, 0), "ok");
  EXPECT_THAT(run(host, {write(data[0])}).message(), HasSubstr("read-only"));
  EXPECT_EQ(open_files().size(), 1);
}

TEST_F(Disk, TheDestructorFinishesAFlushThatWasAskedFor) {
  for (const Progress progress : {Progress::poll, Progress::thread}) {
    context.emplace(ContextOptions{.progress = progress});
    const Data data = in_file(1)[0];
    *context->acquire_blocking(host, {update(data)})->data<char>(0) = 6;
    context->flush(data, {});
    context.reset();
    EXPECT_EQ(byte_in_file(0), 6);
  }
}

}  // namespace
}  // namespace sluice::test
