/* Counts the messages that this rank sends to each other rank, in whichever way its library allows. */

enum { MAX_RANKS = 64 };

typedef struct {
  size_t messages[MAX_RANKS], bytes[MAX_RANKS];
} Traffic;

static Traffic total;

static inline void count_message(int peer, size_t bytes) { total.messages[peer]++, total.bytes[peer] += bytes; }

#if defined(SMPI_H)
#include <simgrid/actor.h>

static void prepare_counting(void) {}

#elif defined(OPEN_MPI)
/* The monitoring component reports each message to this function, which this definition interposes. */
void mca_common_monitoring_record_pml(int peer, size_t bytes, int tag) { count_message(peer, bytes); }

static void prepare_counting(void) {}

#else
/* MPICH's ch4:ucx device hands each message to UCX, whose functions these definitions interpose. */
#include <dlfcn.h>
#include <stdint.h>

static void *endpoints[MAX_RANKS], *last_endpoint;
static size_t last_size;

void *ucp_tag_send_nbx(void *endpoint, const void *buffer, size_t count, uint64_t tag, const void *options) {
  static void *(*send)(void *, const void *, size_t, uint64_t, const void *);
  if (!send) send = dlsym(RTLD_NEXT, __func__);
  last_endpoint = endpoint, last_size = count;
  void *request = send(endpoint, buffer, count, tag, options);
  for (int peer = 0; peer < MAX_RANKS; peer++) {
    if (endpoints[peer] == endpoint) count_message(peer, last_size);
  }
  return request;
}

/* A message with gaps is counted in elements. Its size in bytes is recorded when UCX asks MPICH's packing routines. */
typedef struct {
  void *start_pack, *start_unpack;
  size_t (*packed_size)(void *);
  void *pack, *unpack, *finish;
} PackRoutines;

static size_t (*packed_size)(void *);
static size_t record_packed_size(void *state) { return last_size = packed_size(state); }

int ucp_dt_create_generic(const PackRoutines *routines, void *context, void *datatype) {
  int (*create)(const PackRoutines *, void *, void *) = dlsym(RTLD_NEXT, __func__);
  PackRoutines wrapped = *routines;
  packed_size = routines->packed_size, wrapped.packed_size = record_packed_size;
  return create(&wrapped, context, datatype);
}

/* MPICH never yields, and there are more ranks than cores, so an idle rank sleeps. */
unsigned ucp_worker_progress(void *worker) {
  static unsigned (*progress)(void *);
  if (!progress) progress = dlsym(RTLD_NEXT, __func__);
  static unsigned idle_poll_count;
  unsigned events = progress(worker);
  idle_poll_count = events ? 0 : idle_poll_count + 1;
  if (idle_poll_count > 20) usleep(50);
  return events;
}

/* Finds the UCX endpoint of each peer by sending it an empty message. */
static void prepare_counting(void) {
  int rank, ranks;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank), MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  for (int step = 1; step < ranks; step++) {
    int to = (rank + step) % ranks, from = (rank + ranks - step) % ranks;
    last_endpoint = NULL;
    MPI_Sendrecv(NULL, 0, MPI_BYTE, to, 0, NULL, 0, MPI_BYTE, from, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    endpoints[to] = last_endpoint;
  }
}
#endif

static void start_counting(Traffic *sent) { *sent = total; }

static void stop_counting(Traffic *sent) {
  for (int peer = 0; peer < MAX_RANKS; peer++) {
    sent->messages[peer] = total.messages[peer] - sent->messages[peer];
    sent->bytes[peer] = total.bytes[peer] - sent->bytes[peer];
  }
}
