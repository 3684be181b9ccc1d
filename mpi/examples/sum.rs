//! Sums vectors of several lengths, each with the algorithm that a generated selector chooses.
//!
//!     cargo build -p coll-tune-mpi --example sum
//!     COLL_TUNE_STATS=1 mpiexec -n 4 target/debug/examples/sum

#[rustfmt::skip]
#[path = "../../results/multicore/selector.rs"]
mod selector;

use coll_tune_mpi::{Call, Collective, World};

fn select_algorithm(collective: Collective, call: &Call) -> Option<String> {
    let Call { ranks, bytes, ranks_per_node, uniform_nodes, element_size, commutative } = *call;
    let call = selector::Call { ranks, bytes, ranks_per_node, uniform_nodes, element_size, commutative };
    match collective {
        Collective::Allreduce => Some(selector::allreduce(call).to_string()),
        // Some allreduce algorithms call these collectives.
        Collective::Bcast => Some(selector::bcast(call).to_string()),
        Collective::Reduce => Some(selector::reduce(call).to_string()),
        _ => None,
    }
}

fn main() {
    coll_tune_mpi::select_with(select_algorithm);
    coll_tune_mpi::set_tuned_range(selector::TUNED_RANGE);
    let world = World::init();
    for count in [1, 100_000] {
        let sums = world.sum(&vec![f64::from(world.rank()); count]);
        if world.rank() == 0 {
            println!("{count} sums of {}", sums[count - 1]);
        }
    }
}
