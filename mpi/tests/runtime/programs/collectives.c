// Checks every byte of the 11 collectives, on MPI_COMM_WORLD and on every split of it into two parts.
// Usage: collectives ROUNDS. It passes the index of each round to MPI_Pcontrol, and prints "ok" at the end.

#include <mpi.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { MAX_RANKS = 16, GAP = 0xee, REPEATED_SIZE = 26, MAX_SIZE = 17002 };

typedef unsigned char byte;
typedef enum {
    BCAST, GATHER, SCATTER, ALLGATHER, ALLGATHERV, ALLTOALL, ALLTOALLV, REDUCE, ALLREDUCE, REDUCE_SCATTER
} collective_kind;
// The datatypes of a buffer: MPI_BYTE, two contiguous bytes, every second byte, and two bytes in reverse order.
typedef enum { PLAIN, PAIRED, STRIDED, SWAPPED } layout;

// The call being checked. An irregular call mixes datatypes and reorders blocks, or reduces with a user-defined
// operation. `size` is in bytes, or in elements for reduce and allreduce.
static MPI_Comm comm;
static int rank, ranks, root, size, repeat, round_index;
static bool in_place, is_irregular;
static MPI_Datatype types[4];
static MPI_Op user_ops[2];

// All calls use the same memory, so that the runtime's schedule cache must tell equal calls from similar ones.
static unsigned memory[3][(MAX_RANKS + 1) * MAX_SIZE];

static void expect(bool is_correct, const char *collective_name) {
    if (is_correct) return;
    fprintf(stderr, "%s is wrong on rank %d of %d: round %d, size %d, root %d, in place %d, irregular %d\n",
            collective_name, rank, ranks, round_index, size, root, in_place, is_irregular);
    MPI_Abort(MPI_COMM_WORLD, 1);
}

// Returns pseudo-random data that also depends on the current call.
static unsigned hash_data(unsigned a, unsigned b) {
    unsigned x = (a + 1) * 0x9e3779b1u ^ (b + size + repeat) * 0x85ebca77u;
    return x ^ x >> 13;
}

// Returns a block size that is even, sometimes 0, and symmetric in `a` and `b`, as an in-place alltoallv requires.
static int get_varying_size(int a, int b) { return (a + b + root) % 3 * (size & ~1); }

// Collectives that move data

typedef struct {
    layout layout;
    int counts[MAX_RANKS], displacements[MAX_RANKS], starts[MAX_RANKS];
    size_t bytes;
    byte *data;
} buffer;

static int get_block_bytes(collective_kind kind, int from, int to) {
    return kind == ALLGATHERV ? get_varying_size(from, 0) : kind == ALLTOALLV ? get_varying_size(from, to) : size;
}

// Lays out `blocks` blocks in `storage`, and fills it with GAP.
static buffer create_buffer(void *storage, collective_kind kind, bool sends, int blocks, layout buffer_layout) {
    buffer b = {.layout = buffer_layout};
    int bytes_per_element = buffer_layout == PAIRED || buffer_layout == SWAPPED ? 2 : 1, end = 0;
    bool reverses_blocks = is_irregular && blocks > 1 && (kind == ALLGATHERV || kind == ALLTOALLV);
    for (int i = 0; i < blocks; i++) {
        int peer = reverses_blocks ? blocks - 1 - i : i;
        int len = sends ? get_block_bytes(kind, rank, peer) : get_block_bytes(kind, peer, rank);
        b.starts[peer] = end + 2 * reverses_blocks;
        b.displacements[peer] = b.starts[peer] / bytes_per_element, b.counts[peer] = len / bytes_per_element;
        end = b.starts[peer] + len;
    }
    b.bytes = 2 * end + 2;
    b.data = memset(storage, GAP, b.bytes);
    return b;
}

// Writes the data that rank `from` sends to rank `to` into one block.
static void fill_block(buffer *b, int block, collective_kind kind, int from, int to) {
    bool depends_on_receiver = kind == SCATTER || kind == ALLTOALL || kind == ALLTOALLV;
    for (int i = 0, len = get_block_bytes(kind, from, to); i < len; i++) {
        int index = b->starts[block] + i;
        int offset = b->layout == STRIDED ? 2 * index : b->layout == SWAPPED ? index ^ 1 : index;
        b->data[offset] = hash_data(from * 31 + depends_on_receiver * to, i);
    }
}

static void call_move(collective_kind kind, const buffer *out, const buffer *in) {
    bool is_root = rank == root, uses_in_place = in_place && (is_root || kind >= ALLGATHER);
    void *send = out->data, *recv = in->data;
    int send_count = out->counts[0], recv_count = in->counts[0];
    MPI_Datatype send_type = types[out->layout], recv_type = types[in->layout];
    if (in_place && kind != BCAST) { // Arguments that MPI ignores get invalid values.
        if (kind == SCATTER ? !is_root : uses_in_place)
            send = uses_in_place ? MPI_IN_PLACE : NULL, send_count = 0, send_type = MPI_DATATYPE_NULL;
        if (kind == SCATTER ? is_root : kind == GATHER && !is_root)
            recv = uses_in_place ? MPI_IN_PLACE : NULL, recv_count = 0, recv_type = MPI_DATATYPE_NULL;
    }
    if (kind == BCAST) MPI_Bcast(recv, recv_count, recv_type, root, comm);
    if (kind == GATHER) MPI_Gather(send, send_count, send_type, recv, recv_count, recv_type, root, comm);
    if (kind == SCATTER) MPI_Scatter(send, send_count, send_type, recv, recv_count, recv_type, root, comm);
    if (kind == ALLGATHER) MPI_Allgather(send, send_count, send_type, recv, recv_count, recv_type, comm);
    if (kind == ALLGATHERV)
        MPI_Allgatherv(send, send_count, send_type, recv, in->counts, in->displacements, recv_type, comm);
    if (kind == ALLTOALL) MPI_Alltoall(send, send_count, send_type, recv, recv_count, recv_type, comm);
    if (kind == ALLTOALLV)
        MPI_Alltoallv(send, out->counts, out->displacements, send_type, recv, in->counts, in->displacements,
                      recv_type, comm);
}

static void check_move(collective_kind kind, const char *name) {
    bool to_each = kind == SCATTER || kind >= ALLTOALL, from_root = kind == BCAST || kind == SCATTER;
    bool mixes_types = is_irregular && size % 2 == 0;
    int sent = to_each ? ranks : 1, received = from_root ? 1 : ranks;
    buffer out = create_buffer(memory[0], kind, true, sent, mixes_types ? (rank + root) % 4 : PLAIN);
    buffer in = create_buffer(memory[1], kind, false, received, mixes_types ? (rank + 1) % 4 : PLAIN);
    buffer expected = create_buffer(memory[2], kind, false, received, in.layout);

    for (int to = 0; to < sent; to++) fill_block(&out, to, kind, rank, to);
    if (kind == BCAST && rank == root) fill_block(&in, 0, kind, root, 0);
    bool receives = kind == GATHER ? rank == root : !(kind == SCATTER && in_place && rank == root);
    for (int i = 0; receives && i < received; i++) {
        fill_block(&expected, i, kind, from_root ? root : i, rank);
        if (in_place && !from_root && (to_each || i == rank)) fill_block(&in, i, kind, rank, i);
    }
    call_move(kind, &out, &in);
    expect(memcmp(in.data, expected.data, in.bytes) == 0, name);
}

// Reductions

// Composes two maps x -> a * x + b on bytes, each stored as a << 8 | b. This is associative but not commutative.
static unsigned compose(unsigned f, unsigned g) {
    return (byte)((f >> 8) * (g >> 8)) << 8 | (byte)((f >> 8) * g + f);
}

static void compose_all(void *left, void *right, int *count, MPI_Datatype *type) {
    (void)type;
    for (int i = 0; i < *count; i++) ((unsigned *)right)[i] = compose(((unsigned *)left)[i], ((unsigned *)right)[i]);
}

static void add_all(void *left, void *right, int *count, MPI_Datatype *type) {
    (void)type;
    for (int i = 0; i < *count; i++) ((unsigned *)right)[i] += ((unsigned *)left)[i];
}

static unsigned get_term(int owner, int i) { return hash_data(owner, i) | 0x100; }

static void check_reduction(collective_kind kind, const char *name) {
    bool composes = is_irregular && !(in_place && size % 2), receives = kind != REDUCE || rank == root;
    MPI_Op op = is_irregular ? user_ops[composes] : MPI_SUM;
    int counts[MAX_RANKS], total = size, first = 0, own_count = size;
    if (kind == REDUCE_SCATTER) {
        total = 0;
        for (int r = 0; r < ranks; total += counts[r++]) {
            counts[r] = (is_irregular ? get_varying_size(r, 0) : size + 3) / 4;
            if (r == rank) first = total, own_count = counts[r];
        }
    }
    unsigned *terms = memory[0], *separate_result = memset(memory[1], 0, (own_count + 1) * sizeof *separate_result);
    terms[total] = 0;
    for (int i = 0; i < total; i++) terms[i] = get_term(rank, i);
    void *send = in_place && receives ? MPI_IN_PLACE : terms;
    unsigned *result = !receives ? NULL : in_place ? terms : separate_result;

    if (kind == REDUCE) MPI_Reduce(send, result, size, MPI_UNSIGNED, op, root, comm);
    if (kind == ALLREDUCE) MPI_Allreduce(send, result, size, MPI_UNSIGNED, op, comm);
    if (kind == REDUCE_SCATTER) MPI_Reduce_scatter(send, result, counts, MPI_UNSIGNED, op, comm);

    for (int i = 0; receives && i < own_count; i++) {
        unsigned expected = get_term(0, first + i);
        for (int r = 1; r < ranks; r++)
            expected = composes ? compose(expected, get_term(r, first + i)) : expected + get_term(r, first + i);
        expect(result[i] == expected, name);
    }
    expect(terms[total] == 0 && separate_result[own_count] == 0, name);
}

// The root enters late, and no rank may have left by then. All ranks share one clock.
static void check_barrier(void) {
    struct timespec entered, left;
    if (rank == root) nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
    clock_gettime(CLOCK_MONOTONIC, &entered);
    MPI_Barrier(comm);
    clock_gettime(CLOCK_MONOTONIC, &left);
    PMPI_Bcast(&entered, sizeof entered, MPI_BYTE, root, comm);
    expect((left.tv_sec - entered.tv_sec) * 1000000000L + left.tv_nsec - entered.tv_nsec >= 0, "barrier");
}

static void check_all(void) {
    static const char *const names[] = {"bcast",    "gather",    "scatter", "allgather", "allgatherv",
                                        "alltoall", "alltoallv", "reduce",  "allreduce", "reduce_scatter"};
    // Empty, fewer elements than ranks, indivisible by the rank count, and several segments above the eager limit.
    static const int sizes[] = {0, 1, 2, REPEATED_SIZE, 27, REPEATED_SIZE, REPEATED_SIZE, MAX_SIZE};
    MPI_Comm_rank(comm, &rank), MPI_Comm_size(comm, &ranks);
    for (int step = 0; step < 8; step++) {
        int variant = step + ranks;
        size = sizes[step], in_place = variant & 1, is_irregular = variant & 2;
        root = (int[]){0, ranks / 2, ranks - 1}[variant % 3];
        for (repeat = 0; repeat <= (size == REPEATED_SIZE); repeat++)
            for (collective_kind kind = BCAST; kind <= REDUCE_SCATTER; kind++)
                (kind < REDUCE ? check_move : check_reduction)(kind, names[kind]);
    }
    check_barrier();
}

int main(int argc, char **argv) {
    int world_rank, world_size;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &world_rank), MPI_Comm_size(MPI_COMM_WORLD, &world_size);
    MPI_Op_create(add_all, true, &user_ops[0]), MPI_Op_create(compose_all, false, &user_ops[1]);
    types[PLAIN] = MPI_BYTE;
    MPI_Type_contiguous(2, MPI_BYTE, &types[PAIRED]);
    MPI_Type_create_resized(MPI_BYTE, 0, 2, &types[STRIDED]);
    MPI_Type_create_indexed_block(2, 1, (int[]){1, 0}, MPI_BYTE, &types[SWAPPED]);
    for (layout buffer_layout = PAIRED; buffer_layout <= SWAPPED; buffer_layout++)
        MPI_Type_commit(&types[buffer_layout]);

    for (round_index = 0; round_index < atoi(argv[1]); round_index++) {
        MPI_Pcontrol(round_index);
        for (int split_rank = 0; split_rank <= world_size / 2; split_rank++) {
            MPI_Comm_split(MPI_COMM_WORLD, world_rank < split_rank, split_rank ? -world_rank : 0, &comm);
            check_all();
            MPI_Comm_free(&comm);
        }
    }
    for (layout buffer_layout = PAIRED; buffer_layout <= SWAPPED; buffer_layout++) MPI_Type_free(&types[buffer_layout]);
    MPI_Finalize();
    if (world_rank == 0) puts("ok");
}
