//! The hardware model's costs within a node and at its adapters, against times that are derived by hand.

use coll_tune::{
    algorithms::{Algorithm, Choice, Collective},
    platform::{Cluster, ENVELOPE_BYTES, Model},
    simulator::{Run, Simulator},
};

use super::{build_cluster_element, build_platform_xml, try_load_cluster};

/// Leaves a message only its latency and its bytes, and makes copies take 1 ns per byte.
const BARE_SETTINGS: &str = "smpi/os:0 smpi/ois:0 smpi/or:0 smpi/lat-factor:1 smpi/bw-factor:1 network/crosstraffic:0 \
                             coll-tune/copy-bandwidth:1GBps network/loopback-lat:0.2us";
/// The payload that is 1 MB on the wire.
const MEGABYTE: u64 = 1_000_000 - ENVELOPE_BYTES;

/// Each rank of the lower half sends to its counterpart in the upper half.
static SEND_ACROSS: Algorithm = Algorithm::new(Collective::Bcast, "send_across", "", |comm, op, _| {
    Box::pin(async move {
        let peer = comm.after(comm.size() / 2);
        if comm.rank() < peer { comm.send(peer, op.output) } else { comm.receive(peer, op.output) }.await;
    })
});

/// Returns two nodes of 8 cores, on cables of 1 GB/s and 1 µs.
fn build_nodes(settings: &str, model: Model) -> Cluster {
    let xml = build_platform_xml(&build_cluster_element("0-1", r#"core="8""#));
    try_load_cluster(&xml, None, &format!("{BARE_SETTINGS} {settings}"), model).unwrap()
}

fn simulate_seconds(cluster: &Cluster, choice: Choice, ranks: u32, bytes: u64) -> f64 {
    let mut simulator = Simulator::new(cluster);
    let run = Run::new(choice, simulator.call(ranks, bytes), &choice);
    let seconds = simulator.time(&run).unwrap();
    assert!(simulator.compute_rank_bound(&run, f64::INFINITY).unwrap().seconds <= seconds);
    seconds
}

#[track_caller]
fn assert_microseconds(seconds: f64, expected_microseconds: f64) {
    assert!((seconds * 1e6 / expected_microseconds - 1.0).abs() < 1e-9, "{seconds} s, not {expected_microseconds} us");
}

#[test]
fn ranks_of_node_share_message_rate_of_its_adapters() {
    let send_across = |settings, ranks_per_node, bytes| {
        let cluster = build_nodes(&format!("coll-tune/message-rate:1e6 {settings}"), Model::Hardware);
        let cluster = cluster.with_placement(cluster.placement().limit_ranks_per_node(ranks_per_node));
        simulate_seconds(&cluster, Choice::new(&SEND_ACROSS), 2 * ranks_per_node, bytes)
    };
    // A message has a latency of 2 µs, and takes 1 µs of an adapter plus 1 ns for each of its 16 bytes.
    assert_microseconds(send_across("", 1, 0), 2.0 + 1.016);
    assert_microseconds(send_across("", 8, 0), 2.0 + 8.0 * 1.016);
    assert_microseconds(send_across("coll-tune/adapters:2", 8, 0), 2.0 + 8.0 * 0.516);
    // One message uses one adapter, and so half of the link.
    assert_microseconds(send_across("coll-tune/adapters:2", 1, MEGABYTE), 2.0 + 1.0 + 2000.0);
}

#[test]
fn messages_share_the_links_that_leave_their_domain_and_socket() {
    let links = "coll-tune/numa-bandwidth:4GBps coll-tune/numa-latency:1us coll-tune/socket-bandwidth:2GBps \
                 coll-tune/socket-latency:2us coll-tune/memory-bandwidth:1TBps";
    for (layout, expected_microseconds) in [
        // Each of the 4 messages has a loopback of 10 GB/s.
        ("", 0.2 + 100.0),
        ("coll-tune/sockets:2", 2.2 + 4.0 * 500.0),
        ("coll-tune/sockets:2 coll-tune/map-by:socket", 0.2 + 100.0),
        ("coll-tune/sockets:1 coll-tune/numa-domains:4", 1.2 + 2.0 * 250.0),
        ("coll-tune/sockets:2 coll-tune/numa-domains:4", 3.2 + 4.0 * 500.0),
    ] {
        let cluster = build_nodes(&format!("{links} {layout}"), Model::Hardware);
        assert_microseconds(simulate_seconds(&cluster, Choice::new(&SEND_ACROSS), 8, MEGABYTE), expected_microseconds);
    }
}

#[test]
fn open_mpi_entries_pay_for_datatypes_copies_and_page_faults() {
    let costs = "coll-tune/datatype-time:3us coll-tune/datatype-block-time:0.1us coll-tune/mmap-bandwidth:0.5GBps";
    let [hardware, smpi] = [Model::Hardware, Model::Smpi].map(|model| build_nodes(costs, model));
    let large_bytes = 4_u64 << 20;
    for (collective, bytes, expected_microseconds) in [
        // Each of 3 rounds builds 2 datatypes, with 16 blocks in all.
        (Collective::Allgatherv, 8, 6.0 * 3.0 + 16.0 * 0.1),
        // The result is copied twice at 1 ns per byte, and a buffer of its size is mapped at 2 ns per byte.
        (Collective::Allgather, large_bytes, 4e-3 * (8 * large_bytes) as f64),
    ] {
        let bare_name = if collective == Collective::Allgather { "bruck" } else { "ompi_bruck" };
        let compute_difference = |cluster| {
            let [library, bare] = ["openmpi_bruck", bare_name]
                .map(|name| simulate_seconds(cluster, Choice::parse(collective, name).unwrap(), 8, bytes));
            library - bare
        };
        assert_microseconds(compute_difference(&hardware), expected_microseconds);
        assert_eq!(compute_difference(&smpi), 0.0);
    }
}

#[test]
fn copy_between_two_scratch_buffers_takes_time() {
    static COPY: Algorithm = Algorithm::new(Collective::Bcast, "copy", "", |comm, op, _| {
        Box::pin(async move { comm.copy(comm.scratch(op.output.len), comm.scratch(op.output.len)) })
    });
    let (cluster, choice) = (build_nodes("", Model::Hardware), Choice::new(&COPY));
    assert_microseconds(simulate_seconds(&cluster, choice, 2, 5000), 5.0);
    let mut simulator = Simulator::new(&cluster);
    let run = Run::new(choice, simulator.call(2, 5000), &choice);
    assert!(simulator.compute_rank_bound(&run, f64::INFINITY).unwrap().seconds > 4.99e-6);
}

#[test]
fn invalid_node_settings_are_rejected() {
    let xml = build_platform_xml(&build_cluster_element("0-1", r#"core="8""#));
    for (settings, expected_error) in [
        ("coll-tune/sockets:0", "from 1 to 64"),
        ("coll-tune/adapters:65", "from 1 to 64"),
        ("coll-tune/sockets:2 coll-tune/numa-domains:3", "must be a multiple of coll-tune/sockets (2)"),
        ("coll-tune/map-by:node", "expected core or socket"),
        ("coll-tune/message-rate:0", "a message rate must be above zero"),
        ("coll-tune/model-error:dense:NaN:1", "expected group:bias:deviation"),
    ] {
        let error = try_load_cluster(&xml, None, settings, Model::Hardware).err().expect(settings).to_string();
        assert!(error.contains(expected_error), "{error}");
    }
}
