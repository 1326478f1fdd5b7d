// A program that shares its card through a broker: its pool shrinks for more urgent jobs, and it takes a
// lease for memory that cannot shrink. It runs until its input ends. A host device stands in for the card.
#include <cstdio>
#include <sluice/share.hpp>
#include <sluice/sluice.hpp>

int main(int argc, char** argv) try {
  if (argc != 2) {
    std::fputs("usage: sluice-neighbour BROKER_URL\n", stderr);
    return 2;
  }
  using namespace sluice;
  Context context;
  const Place gpu = context.add_device(host_device(), {.capacity_bytes = 64 * MiB});

  const share::Client broker(argv[1]);
  const share::Engagement membership = broker.join(share::consumer_of(context, gpu, "solver")).value();

  const share::Lease lease = broker.lease({.holder = "solver's scratch", .bytes = 512 * MiB}).value();
  const share::Engagement renewals = broker.keep(lease);

  std::printf("joined, with lease %s\n", lease.id.c_str());
  std::fflush(stdout);
  while (std::getchar() != EOF) {
  }
  return 0;
} catch (const sluice::Error& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
