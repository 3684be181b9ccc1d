// Point-to-point messages of raw bytes, and the memory mappings that hold large ones.

#define _GNU_SOURCE
#include <limits.h>
#include <sys/mman.h>

#include "library.h"

// A number of bytes, as the count and datatype of a message.
struct byte_layout {
    int count;
    MPI_Datatype type;
};

// More than INT_MAX bytes become one element of a temporary datatype, which `free_layout` frees.
static struct byte_layout create_layout(size_t bytes) {
    enum { CHUNK_BYTES = 1 << 30 };
    if (bytes <= INT_MAX) return (struct byte_layout){bytes, MPI_PACKED};
    size_t tail_bytes = bytes % CHUNK_BYTES;
    MPI_Datatype types[] = {MPI_DATATYPE_NULL, MPI_PACKED}, message_type;
    ct_mpi.Type_contiguous(CHUNK_BYTES, MPI_PACKED, &types[0]);
    ct_mpi.Type_create_struct(2, (int[]){bytes / CHUNK_BYTES, tail_bytes}, (MPI_Aint[]){0, bytes - tail_bytes}, types,
                              &message_type);
    ct_mpi.Type_free(&types[0]);
    ct_mpi.Type_commit(&message_type);
    return (struct byte_layout){1, message_type};
}

static void free_layout(struct byte_layout layout) {
    if (layout.type != MPI_PACKED) ct_mpi.Type_free(&layout.type);
}

// A blocking send sets `*request` to MPI_REQUEST_NULL.
int ct_send(MPI_Comm comm, int destination, int tag, const void *data, size_t bytes, bool is_blocking,
            MPI_Request *request) {
    struct byte_layout layout = create_layout(bytes);
    *request = MPI_REQUEST_NULL;
    int status = is_blocking ? ct_mpi.Send(data, layout.count, layout.type, destination, tag, comm)
                             : ct_mpi.Isend(data, layout.count, layout.type, destination, tag, comm, request);
    free_layout(layout);
    return status;
}

int ct_receive(MPI_Comm comm, int source, int tag, void *data, size_t bytes, MPI_Request *request) {
    struct byte_layout layout = create_layout(bytes);
    int status = ct_mpi.Irecv(data, layout.count, layout.type, source, tag, comm, request);
    free_layout(layout);
    return status;
}

// Blocks until a message arrives from any rank, and reports its sender and its length.
int ct_receive_from_any(MPI_Comm comm, int tag, void *data, int capacity_bytes, int *source, int *bytes) {
    MPI_Status status;
    RETURN_IF_ERROR(ct_mpi.Recv(data, capacity_bytes, MPI_PACKED, MPI_ANY_SOURCE, tag, comm, &status));
    *source = status.MPI_SOURCE;
    return ct_mpi.Get_count(&status, MPI_PACKED, bytes);
}

int ct_wait(MPI_Request *request) {
    return *request == MPI_REQUEST_NULL ? MPI_SUCCESS : ct_mpi.Wait(request, MPI_STATUS_IGNORE);
}

int ct_probe(MPI_Comm comm, int source, int tag, int *is_found) {
    return ct_mpi.Iprobe(source, tag, comm, is_found, MPI_STATUS_IGNORE);
}

#if MPI_VERSION >= 4
#define SENDRECV ct_mpi.Sendrecv_c
#else
#define SENDRECV ct_mpi.Sendrecv
#endif

// Copies `count` elements at `elements` into `packed`, or else back. It sends a message to its own rank, because
// MPI_Pack is limited to 2 GiB.
int ct_pack_or_unpack(MPI_Comm comm, int tag, bool is_packing, void *elements, MPI_Count count, MPI_Datatype type,
                      void *packed, size_t packed_bytes) {
    int rank, status;
    RETURN_IF_ERROR(ct_mpi.Comm_rank(comm, &rank));
    struct byte_layout raw = create_layout(packed_bytes);
    if (is_packing)
        status = SENDRECV(elements, count, type, rank, tag, packed, raw.count, raw.type, rank, tag, comm,
                          MPI_STATUS_IGNORE);
    else
        status = SENDRECV(packed, raw.count, raw.type, rank, tag, elements, count, type, rank, tag, comm,
                          MPI_STATUS_IGNORE);
    free_layout(raw);
    return status;
}

// Returns NULL if the system has no memory.
void *ct_map_memory(size_t bytes) {
    void *start = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return start == MAP_FAILED ? NULL : start;
}

void ct_unmap_memory(void *start, size_t bytes) { munmap(start, bytes); }
