/* Makes the collective calls listed in the file `calls` on any MPI library, and checks their results.
 *
 * A line is: COLLECTIVE RANKS BYTES ROOT FLAGS. The call is made by the first RANKS ranks. FLAGS is `-` or:
 *   u  a user's operation that commutes         n  one that does not
 *   p  MPI_IN_PLACE wherever MPI allows it      z  0 and a null datatype for the arguments that MPI ignores
 *   m  datatypes that differ, some with gaps    v  unequal blocks, some empty, with gaps between them
 *   w  8-byte elements, of which only a few are filled in and checked: for buffers past 2^31 bytes
 *
 * For each call that it takes part in, rank R adds a line to the file `results.R`:
 *   LINE IS_CORRECT SECONDS [PEER MESSAGES BYTES]...
 */
#define _GNU_SOURCE
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "traffic.h"

/* The value of a byte that no call may write, and the elements between two blocks under the flag `v`. */
enum { UNTOUCHED = 0, GAP = 5 };

typedef enum { FILL, CHECK } Access;

/* A value for a send type that MPI ignores. In Open MPI a datatype is a pointer, which may then be null. */
#ifdef OPEN_MPI
#define IGNORED_SEND_TYPE ((MPI_Datatype)0)
#else
#define IGNORED_SEND_TYPE MPI_DATATYPE_NULL
#endif

/* One line of the input, and this rank's measurements of it. */
typedef struct {
  char name[32], flags[16];
  int ranks, root, rank;
  long bytes;
  MPI_Comm comm;
  double seconds;
  Traffic sent;
} Call;

static int is_collective(const Call *call, const char *name) { return strcmp(call->name, name) == 0; }
static int has_flag(const Call *call, char flag) { return strchr(call->flags, flag) != NULL; }

/* Runs `collective`, and records its time and traffic in `call`. */
#define OBSERVE(call, collective)                                                                                     \
  (start_counting(&(call)->sent), (call)->seconds = -MPI_Wtime(), collective, (call)->seconds += MPI_Wtime(),         \
   stop_counting(&(call)->sent))

/* Returns the test value at `index` in the data of `owner`. Both of its 16-bit halves are odd. */
static unsigned hash_value(unsigned owner, unsigned long index) {
  unsigned mixed = (owner + 1) * 2654435761u + index * 2246822519u;
  return (mixed ^ mixed >> 15) * 3266489917u | 0x10001;
}

/* Composes the maps x -> high * x + low modulo 2^16, which is associative but does not commute. */
static unsigned compose_maps(unsigned left, unsigned right) {
  return (left >> 16) * (right >> 16) << 16 | (((left >> 16) * right + left) & 0xffff);
}

static void add_all(void *left, void *right, int *count, MPI_Datatype *type) {
  for (int i = 0; i < *count; i++) ((unsigned *)right)[i] += ((unsigned *)left)[i];
}

static void compose_all(void *left, void *right, int *count, MPI_Datatype *type) {
  for (int i = 0; i < *count; i++) ((unsigned *)right)[i] = compose_maps(((unsigned *)left)[i], ((unsigned *)right)[i]);
}

/* Returns the factor, 0 to 2, on the length of the block that rank `from` has for rank `to`. */
static int get_block_factor(const Call *call, int from, int to) {
  return has_flag(call, 'v') ? (from + to + 1) % 3 : 1;
}

/* Runs a reduce, allreduce or reduce_scatter, and returns whether this rank's result is correct. */
static int run_reduction(Call *call) {
  int count = call->bytes / 4, counts[MAX_RANKS], total = 0, first = 0;
  int scatters = is_collective(call, "reduce_scatter");
  for (int rank = 0; rank < (scatters ? call->ranks : 1); rank++) {
    first = rank == call->rank ? total : first;
    total += counts[rank] = scatters ? count * get_block_factor(call, rank, 0) : count;
  }
  int has_result = !is_collective(call, "reduce") || call->rank == call->root;
  int in_place = has_flag(call, 'p') && has_result;
  unsigned *data = calloc(total + 1, 4), *out = in_place ? data : has_result ? calloc(total + 1, 4) : NULL;
  for (int i = 0; i < total; i++) data[i] = hash_value(call->rank, i);
  void *in = in_place ? MPI_IN_PLACE : data;
  MPI_Op op = MPI_SUM;
  int commutes = !has_flag(call, 'n');
  if (has_flag(call, 'u') || !commutes) MPI_Op_create(commutes ? add_all : compose_all, commutes, &op);

  if (scatters) OBSERVE(call, MPI_Reduce_scatter(in, out, counts, MPI_UNSIGNED, op, call->comm));
  else if (is_collective(call, "reduce"))
    OBSERVE(call, MPI_Reduce(in, out, count, MPI_UNSIGNED, op, call->root, call->comm));
  else OBSERVE(call, MPI_Allreduce(in, out, count, MPI_UNSIGNED, op, call->comm));

  int is_correct = 1;
  for (int i = 0; has_result && i < counts[scatters ? call->rank : 0]; i++) {
    unsigned expected = hash_value(0, first + i);
    for (int rank = 1; rank < call->ranks; rank++) {
      unsigned operand = hash_value(rank, first + i);
      expected = commutes ? expected + operand : compose_maps(expected, operand);
    }
    is_correct &= out[i] == expected;
  }
  if (op != MPI_SUM) MPI_Op_free(&op);
  if (!in_place) free(out);
  free(data);
  return is_correct;
}

/* A buffer with a block for each peer, of elements that hold `size` bytes and lie `extent` apart. */
typedef struct {
  MPI_Datatype type;
  long size, extent, length;
  int counts[MAX_RANKS], offsets[MAX_RANKS];
  unsigned char *data;
} Buffer;

static Buffer create_buffer(const Call *call, int blocks, int has_gaps, int is_input) {
  Buffer buffer = {.type = MPI_BYTE, .size = 1, .extent = 1};
  if (has_flag(call, 'w')) buffer.type = MPI_UINT64_T, buffer.size = buffer.extent = 8;
  if (has_flag(call, 'm') && has_gaps) {
    MPI_Datatype triple;
    MPI_Type_contiguous(buffer.size = 3, MPI_BYTE, &triple);
    MPI_Type_create_resized(triple, 0, buffer.extent = 4, &buffer.type);
    MPI_Type_commit(&buffer.type), MPI_Type_free(&triple);
  }
  long bytes = has_flag(call, 'm') ? call->bytes / 3 * 3 : call->bytes, end = 0;
  for (int peer = 0; peer < blocks; peer++) {
    int factor = is_collective(call, "alltoallv")    ? get_block_factor(call, call->rank, peer)
                 : is_collective(call, "allgatherv") ? get_block_factor(call, is_input ? call->rank : peer, 0)
                                                     : 1;
    buffer.offsets[peer] = end, end += buffer.counts[peer] = bytes / buffer.size * factor;
    end += has_flag(call, 'v') && call->name[strlen(call->name) - 1] == 'v' ? GAP : 0;
  }
  buffer.data = calloc(buffer.length = (end + GAP) * buffer.extent, 1);
  return buffer;
}

static void free_buffer(Buffer *buffer) {
  if (buffer->extent != buffer->size) MPI_Type_free(&buffer->type);
  free(buffer->data);
}

/* FILL writes the data that rank `from` has for rank `to` into a block. CHECK returns whether the block holds that
 * data, and resets it to UNTOUCHED, so that stray writes can be found afterwards. */
static int fill_or_check(const Call *call, Buffer *buffer, int block, int from, int to, Access access) {
  int is_correct = 1, is_personal = is_collective(call, "scatter") || strstr(call->name, "alltoall");
  for (long i = 0; i < buffer->counts[block] * buffer->size; i += has_flag(call, 'w') ? 1000003 : 1) {
    long element = buffer->offsets[block] + i / buffer->size;
    unsigned char *byte = buffer->data + element * buffer->extent + i % buffer->size;
    unsigned char expected = hash_value(from * MAX_RANKS + (is_personal ? to : 0), i) >> 24 | 1;
    is_correct &= *byte == expected;
    *byte = access == FILL ? expected : UNTOUCHED;
  }
  return is_correct;
}

/* Runs any other collective that has data, and returns whether this rank's result is correct. */
static int run_data_movement(Call *call) {
  int rank = call->rank, root = call->root, is_root = rank == root, ranks = call->ranks;
  int bcast = is_collective(call, "bcast"), scatter = is_collective(call, "scatter");
  int gather = is_collective(call, "gather");
  int alltoall = strstr(call->name, "alltoall") != NULL;
  int in_place = has_flag(call, 'p') && !bcast && (is_root || !(scatter || gather));
  /* Open MPI's own allgatherv needs a rank's two types to be of one size. */
  Buffer in = create_buffer(call, scatter || alltoall ? ranks : 1, rank % 2, 1);
  int out_has_gaps = is_collective(call, "allgatherv") ? rank % 2 : rank % 3 == 0;
  Buffer out = create_buffer(call, bcast || scatter ? 1 : ranks, out_has_gaps, 0);
  for (int peer = 0; peer < (scatter || alltoall ? ranks : 1); peer++) {
    if (!bcast) fill_or_check(call, &in, peer, rank, peer, FILL);
    if (in_place && !scatter) fill_or_check(call, &out, alltoall ? peer : rank, rank, peer, FILL);
  }
  if (bcast && is_root) fill_or_check(call, &out, 0, root, 0, FILL);

  int sends = scatter ? is_root : !in_place, receives = scatter ? !in_place : !gather || is_root;
  int has_send_args = sends || !has_flag(call, 'z'), has_recv_args = receives || !has_flag(call, 'z');
  int in_count = has_send_args ? in.counts[0] : 0, count = has_recv_args ? out.counts[0] : 0;
  MPI_Datatype in_type = has_send_args ? in.type : IGNORED_SEND_TYPE;
  MPI_Datatype type = has_recv_args ? out.type : MPI_DATATYPE_NULL;
  void *from = in_place && !scatter ? MPI_IN_PLACE : in.data, *into = in_place && scatter ? MPI_IN_PLACE : out.data;
  MPI_Comm comm = call->comm;
  if (bcast) OBSERVE(call, MPI_Bcast(into, count, type, root, comm));
  else if (gather) OBSERVE(call, MPI_Gather(from, in_count, in_type, into, count, type, root, comm));
  else if (scatter) OBSERVE(call, MPI_Scatter(from, in_count, in_type, into, count, type, root, comm));
  else if (is_collective(call, "allgather"))
    OBSERVE(call, MPI_Allgather(from, in_count, in_type, into, count, type, comm));
  else if (is_collective(call, "alltoall"))
    OBSERVE(call, MPI_Alltoall(from, in_count, in_type, into, count, type, comm));
  else if (!alltoall) OBSERVE(call, MPI_Allgatherv(from, in_count, in_type, into, out.counts, out.offsets, type, comm));
  else OBSERVE(call, MPI_Alltoallv(from, in.counts, in.offsets, in_type, into, out.counts, out.offsets, type, comm));

  int is_correct = 1;
  for (int block = 0; receives && block < (bcast || scatter ? 1 : ranks); block++) {
    is_correct &= fill_or_check(call, &out, block, bcast || scatter ? root : block, rank, CHECK);
  }
  for (long i = 0; !has_flag(call, 'w') && i < out.length; i++) is_correct &= out.data[i] == UNTOUCHED;
  free_buffer(&in), free_buffer(&out);
  return is_correct;
}

static int run_call(Call *call) {
  if (is_collective(call, "barrier")) return OBSERVE(call, MPI_Barrier(call->comm)), 1;
  return strstr(call->name, "reduce") ? run_reduction(call) : run_data_movement(call);
}

#ifdef SMPI_H
/* All ranks enter together, at a simulated time that is a multiple of a second. The first call may set things up. */
static int run_timed_call(Call *call, int line) {
  int is_correct = 1;
  for (int repeat = 1; repeat <= 2; repeat++) {
    double wait = 2 * line + repeat - MPI_Wtime();
    if (wait > 0) sg_actor_sleep_for(wait);
    is_correct &= run_call(call);
  }
  return is_correct;
}
#else
#define run_timed_call(call, line) run_call(call)
#endif

/* Reads the next line of `file` into `call`. Returns 0 at the end of the file. */
static int read_call(FILE *file, Call *call) {
  return fscanf(file, "%31s %d %ld %d %15s", call->name, &call->ranks, &call->bytes, &call->root, call->flags) == 5;
}

int main(int argc, char **argv) {
  Call call;
  MPI_Comm comms[MAX_RANKS + 1];
  int is_created[MAX_RANKS + 1] = {0};
  char path[32];
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &call.rank);
  prepare_counting();
  snprintf(path, sizeof path, "results.%d", call.rank);
  FILE *calls = fopen("calls", "r"), *results = fopen(path, "w");
  for (int line = 0; read_call(calls, &call); line++) {
    if (!is_created[call.ranks]++)
      MPI_Comm_split(MPI_COMM_WORLD, call.rank < call.ranks, call.rank, &comms[call.ranks]);
    if (call.rank >= call.ranks) continue;
    call.comm = comms[call.ranks];
    int is_correct = run_timed_call(&call, line);
    fprintf(results, "%d %d %.12g", line, is_correct, call.seconds);
    for (int peer = 0; peer < call.ranks; peer++) {
      if (call.sent.messages[peer] > 0)
        fprintf(results, " %d %zu %zu", peer, call.sent.messages[peer], call.sent.bytes[peer]);
    }
    fprintf(results, "\n"), fflush(results);
  }
  fclose(calls), fclose(results);
  return MPI_Finalize();
}
