# MPICH's own selection tree (maint/tuning/coll/mpir/generic.json), which is the same from 4.0 to 5.0. A file replaces
# the whole tree, so it must restate these choices for everything that is not tuned.
#
# The keys are the collective and then the scope, as in MPIR_<Collective>_<scope>_<algorithm>. A scope has one
# algorithm, or lines of which the first whose conditions all hold decides; `else` always holds.
allgather:
  intra: &allgather
    comm_size=pow2 total_msg_size<524288: recursive_doubling
    total_msg_size<81920: brucks
    else: ring
  inter: local_gather_remote_bcast
allgatherv: { intra: *allgather, inter: remote_gather_local_bcast }
allreduce:
  intra:
    avg_msg_size<=8: recursive_doubling
    is_op_built_in=no: recursive_doubling
    count<pow2: recursive_doubling
    else: reduce_scatter_allgather
  inter: reduce_exchange_bcast
alltoall:
  intra:
    is_sendbuf_inplace=yes: pairwise_sendrecv_replace
    comm_size<=8 avg_msg_size<=32768: scattered
    avg_msg_size<=256: brucks
    avg_msg_size<=32768: scattered
    else: pairwise
  inter: pairwise_exchange
alltoallv: { intra: { is_sendbuf_inplace=yes: pairwise_sendrecv_replace, else: scattered }, inter: pairwise_exchange }
barrier: { intra: { comm_hierarchy=parent: smp, else: dissemination }, inter: bcast }
bcast:
  intra:
    comm_size<=7: binomial
    avg_msg_size<=12288: binomial
    comm_size=pow2 avg_msg_size<=524288: scatter_recursive_doubling_allgather
    else: scatter_ring_allgather
  inter: remote_send_local_bcast
gather: { intra: binomial, inter: { total_msg_size<2048: local_gather_remote_send, else: linear } }
reduce:
  intra:
    avg_msg_size<=2048: binomial
    is_op_built_in=no: binomial
    count<pow2: binomial
    else: reduce_scatter_gather
  inter: local_reduce_remote_send
reduce_scatter:
  intra:
    is_commutative=yes total_msg_size<524288: recursive_halving
    is_commutative=yes: pairwise
    is_block_regular=yes comm_size=pow2: noncommutative
    else: recursive_doubling
  inter: remote_reduce_local_scatter
scatter: { intra: binomial, inter: &scatter { total_msg_size<2048: remote_send_local_scatter, else: linear } }

alltoallw: { intra: { is_sendbuf_inplace=yes: pairwise_sendrecv_replace, else: scattered }, inter: pairwise_exchange }
exscan: { intra: recursive_doubling }
gatherv: { allcomm: linear }
reduce_scatter_block:
  intra:
    is_commutative=yes total_msg_size<524288: recursive_halving
    is_commutative=yes: pairwise
    comm_size=pow2: noncommutative
    else: recursive_doubling
  inter: remote_reduce_local_scatter
scan: { intra: { is_node_consecutive=yes: smp, else: recursive_doubling } }
scatterv: { allcomm: linear }
neighbor_allgather: { allcomm: nb }
neighbor_allgatherv: { allcomm: nb }
neighbor_alltoall: { allcomm: nb }
neighbor_alltoallv: { allcomm: nb }
neighbor_alltoallw: { allcomm: nb }

iallgather: { intra_sched: *allgather, inter_sched: local_gather_remote_bcast }
iallgatherv: { intra_sched: *allgather, inter_sched: remote_gather_local_bcast }
iallreduce:
  intra_sched:
    avg_msg_size<=2048: recursive_doubling
    is_op_built_in=no: recursive_doubling
    count<pow2: recursive_doubling
    else: reduce_scatter_allgather
  inter_sched: remote_reduce_local_bcast
ialltoall:
  intra_sched:
    is_sendbuf_inplace=yes: inplace
    comm_size<=8 avg_msg_size<=32768: permuted_sendrecv
    avg_msg_size<=2048: brucks
    avg_msg_size<=32768: permuted_sendrecv
    else: pairwise
  inter_sched: pairwise_exchange
ialltoallv: &alltoallv { intra_sched: { is_sendbuf_inplace=yes: inplace, else: blocked }, inter_sched: pairwise_exchange }
ialltoallw: *alltoallv
ibarrier: { intra_sched: recursive_doubling, inter_sched: bcast }
ibcast:
  intra_sched:
    comm_hierarchy=parent: smp
    comm_size<=7: binomial
    avg_msg_size<12288: binomial
    comm_size=pow2 avg_msg_size<524288: scatter_recursive_doubling_allgather
    else: scatter_ring_allgather
  inter_sched: flat
iexscan: { intra_sched: recursive_doubling }
igather: { intra_sched: binomial, inter_sched: { total_msg_size<2048: short, else: long } }
igatherv: { allcomm_sched: linear }
ireduce:
  intra_sched:
    comm_hierarchy=parent is_commutative=yes: smp
    avg_msg_size<=2048: binomial
    is_op_built_in=no: binomial
    count<pow2: binomial
    else: reduce_scatter_gather
  inter_sched: local_reduce_remote_send
ireduce_scatter:
  intra_sched:
    is_commutative=yes total_msg_size<524288: recursive_halving
    is_commutative=yes: pairwise
    comm_size=pow2 is_block_regular=yes: noncommutative
    else: recursive_doubling
  inter_sched: remote_reduce_local_scatterv
ireduce_scatter_block:
  intra_sched:
    is_commutative=yes total_msg_size<524288: recursive_halving
    is_commutative=yes: pairwise
    comm_size=pow2: noncommutative
    else: recursive_doubling
  inter_sched: remote_reduce_local_scatterv
iscan: { intra_sched: { comm_hierarchy=parent: smp, else: recursive_doubling } }
iscatter: { intra_sched: binomial, inter_sched: *scatter }
iscatterv: { allcomm_sched: linear }
ineighbor_allgather: { allcomm_sched: linear }
ineighbor_allgatherv: { allcomm_sched: linear }
ineighbor_alltoall: { allcomm_sched: linear }
ineighbor_alltoallv: { allcomm_sched: linear }
ineighbor_alltoallw: { allcomm_sched: linear }
