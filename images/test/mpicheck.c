// mpicheck proves that its ranks form one MPI world and can exchange data.
//
//   mpicheck                       check a collective and a ring of large messages
//   mpicheck --abort RANK CODE     the same, but RANK calls MPI_Abort with CODE first
//   mpicheck --crash RANK SIGNAL   the same, but RANK raises the signal of this number first
//   mpicheck --quit RANK CODE      the same, but RANK exits with CODE first, without MPI_Finalize
//   mpicheck --checkpoint SECONDS  the same, but only that long after a SIGTERM
//   mpicheck --spawn COUNT         the same, in one world with COUNT more processes that the ranks start

#include <limits.h>
#include <mpi.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

// 1 MiB is past the eager limits, so the ring takes the path of large messages.
enum { RING_WORDS = (1 << 20) / sizeof(uint32_t) };

// world is MPI_COMM_WORLD, with any processes that its ranks have started.
static MPI_Comm world;

static bool parse_number(const char *text, long limit, int *number) {
  char *end;
  long value = strtol(text, &end, 10);
  *number = (int)value;
  return end != text && *end == '\0' && value >= 0 && value < limit;
}

static uint32_t word(int rank, int index) { return (uint32_t)index * 2654435761u + (uint32_t)rank + 1; }

static bool check_ring(int rank, int size) {
  static uint32_t sent[RING_WORDS], received[RING_WORDS];
  int next = (rank + 1) % size, previous = (rank + size - 1) % size;
  for (int i = 0; i < RING_WORDS; i++) sent[i] = word(rank, i);
  MPI_Sendrecv(sent, RING_WORDS, MPI_UINT32_T, next, 0, received, RING_WORDS, MPI_UINT32_T, previous, 0,
               world, MPI_STATUS_IGNORE);
  for (int i = 0; i < RING_WORDS; i++) {
    if (received[i] != word(previous, i)) {
      fprintf(stderr, "mpicheck: word %d from rank %d reached rank %d damaged\n", i, previous, rank);
      return false;
    }
  }
  return true;
}

static bool check_sum(int rank, int size, long *sum) {
  long share = rank + 1, expected = (long)size * (size + 1) / 2;
  MPI_Allreduce(&share, sum, 1, MPI_LONG, MPI_SUM, world);
  if (*sum != expected) fprintf(stderr, "mpicheck: the sum is %ld on rank %d, not %ld\n", *sum, rank, expected);
  return *sum == expected;
}

static void print_library(void) {
  char version[MPI_MAX_LIBRARY_VERSION_STRING];
  int length;
  MPI_Get_library_version(version, &length);
  printf("library: %.*s\n", (int)strcspn(version, "\n"), version);
}

static volatile sig_atomic_t terminations;

static void count_termination(int number) {
  (void)number;
  terminations++;
}

static void checkpoint(int rank, int seconds) {
  while (terminations == 0) usleep(10 * 1000);
  for (unsigned left = (unsigned)seconds; left > 0;) left = sleep(left);
  MPI_Barrier(world);
  printf("rank %d saved its state after %d SIGTERM\n", rank, (int)terminations);
}

int main(int argc, char **argv) {
  int rank, size, aborter = -1, crasher = -1, quitter = -1, children = 0, seconds = -1, code = 0;
  MPI_Init(&argc, &argv);
  world = MPI_COMM_WORLD;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  // One write for each line keeps the ranks' lines apart. MPICH's MPI_Init turns buffering off.
  static char line[BUFSIZ];
  setvbuf(stdout, line, _IOLBF, sizeof line);

  bool understood = argc == 1;
  if (argc == 4 && parse_number(argv[3], 256, &code)) {
    if (strcmp(argv[1], "--abort") == 0) understood = parse_number(argv[2], size, &aborter);
    if (strcmp(argv[1], "--crash") == 0) understood = parse_number(argv[2], size, &crasher);
    if (strcmp(argv[1], "--quit") == 0) understood = parse_number(argv[2], size, &quitter);
  } else if (argc == 3 && strcmp(argv[1], "--spawn") == 0) {
    understood = parse_number(argv[2], INT_MAX, &children);
  } else if (argc == 3 && strcmp(argv[1], "--checkpoint") == 0) {
    understood = parse_number(argv[2], INT_MAX, &seconds);
    signal(SIGTERM, count_termination);
  }
  if (!understood) {
    if (rank == 0) {
      fprintf(stderr, "usage: mpicheck [--abort RANK CODE | --crash RANK SIGNAL | --quit RANK CODE | --checkpoint SECONDS | --spawn COUNT], with RANK below %d\n", size);
    }
    MPI_Finalize();
    return 2;
  }

  MPI_Comm relatives = MPI_COMM_NULL;
  if (children > 0) {
    MPI_Comm_get_parent(&relatives);
    bool is_child = relatives != MPI_COMM_NULL;
    if (!is_child) MPI_Comm_spawn(argv[0], argv + 1, children, MPI_INFO_NULL, 0, world, &relatives, MPI_ERRCODES_IGNORE);
    MPI_Intercomm_merge(relatives, is_child, &world);
    MPI_Comm_rank(world, &rank);
    MPI_Comm_size(world, &size);
  }

  char host[HOST_NAME_MAX + 1] = "";
  gethostname(host, sizeof host - 1);
  printf("rank %d of %d on %s\n", rank, size, host);
  if (rank == aborter) MPI_Abort(MPI_COMM_WORLD, code);
  if (rank == crasher) raise(code);
  if (rank == quitter) _exit(code);
  if (seconds >= 0) checkpoint(rank, seconds);

  long sum;
  int passed = check_sum(rank, size, &sum), all_passed;
  passed &= check_ring(rank, size);
  MPI_Allreduce(&passed, &all_passed, 1, MPI_INT, MPI_LAND, world);
  if (rank == 0 && all_passed) {
    print_library();
    printf("sum over %d ranks is %ld\n", size, sum);
  }
  if (children > 0) {
    MPI_Comm_free(&world);
    MPI_Comm_disconnect(&relatives);
  }
  MPI_Finalize();
  return passed && all_passed ? EXIT_SUCCESS : EXIT_FAILURE;
}
