//! The flags of the tuning command.

use std::fs;

use coll_tune::{
    algorithms::{Call, Collective, Selector},
    rules::Rules,
};

use super::{assert_rejected, run_successfully};

#[test]
fn invalid_values_are_rejected_with_the_flag_and_the_cause() {
    let directory = tempfile::tempdir().unwrap();
    fs::write(directory.path().join("file"), "").unwrap();
    for (arguments, expected_error) in [
        ("--exclude bcast:NTSQ", "did you mean"),
        ("--max-loss 0.5", "percent sign"),
        ("--max-ranks 257", "--max-ranks 257 exceeds the 256 ranks"),
        ("--shard 3/2 --results x", "from 1 to N"),
        ("--shard 1/2", "--results"),
        ("--results file", "cannot open the results directory file"),
        ("--keep mistyped.yaml", "mistyped.yaml"),
    ] {
        let arguments = format!("--platform $P/ethernet.xml --out rules.yaml {arguments}");
        assert_rejected(directory.path(), &arguments, expected_error);
    }
}

#[test]
fn flags_that_would_be_ignored_are_rejected() {
    let directory = tempfile::tempdir().unwrap();
    fs::write(
        directory.path().join("times.csv"),
        "collective,algorithm,ranks,bytes,seconds\nbcast,flattree,4,8,1e-6\n",
    )
    .unwrap();
    for (arguments, expected_error) in [
        ("--platform $P/ethernet.xml --results cache --shard 1/1 --check", "--check cannot be used with --shard"),
        ("--platform $P/ethernet.xml --results cache --shard 1/1 --check -o a.yaml", "--check cannot be used"),
        ("--platform $P/ethernet.xml --results cache --shard 1/1 --force", "--force has no effect"),
        ("--platform $P/ethernet.xml --results cache --shard 1/1 --merge 1", "cannot be used with"),
        ("--platform $P/ethernet.xml --target smpi --margin 1% -o a.yaml", "--margin has no effect"),
        ("--platform $P/ethernet.xml --margin 1% -o a.yaml", "--target"),
        ("--platform $P/ethernet.xml --keep-margin 1% -o a.yaml", "--keep"),
        ("--platform $P/ethernet.xml --cfg smpi/bcast:NTSB -o a.yaml", "only `simulate`"),
        ("--measured times.csv --model smpi -o a.yaml", "no effect without --platform"),
        ("--measured times.csv --collective gather -o a.yaml", "no time of any collective"),
        ("score ompi --platform $P/ethernet.xml --collective bcast --non-commutative", "has no effect"),
    ] {
        assert_rejected(directory.path(), arguments, expected_error);
    }
    assert_eq!(fs::read_dir(directory.path()).unwrap().count(), 1, "a rejected command wrote a file");
}

#[test]
fn exclude_removes_the_named_entry_and_not_its_aliases() {
    let directory = tempfile::tempdir().unwrap();
    let job = "--platform $P/ethernet.xml --collective scatter --max-ranks 8 --max-bytes 1KiB --effort 0.05";
    run_successfully(directory.path(), &format!("{job} --out all.yaml"));
    run_successfully(directory.path(), &format!("{job} --exclude default --out excluded.yaml --out timings.csv"));
    let call = Call::new(8, 64);
    let [unrestricted, restricted] = ["all.yaml", "excluded.yaml"]
        .map(|name| Rules::load(&directory.path().join(name)).unwrap().select(Collective::Scatter, &call));
    assert_eq!(unrestricted.to_string(), "default");
    assert_ne!(restricted, unrestricted);
    assert_eq!(restricted.resolve_schedule(&call), unrestricted.resolve_schedule(&call));
    let timings = fs::read_to_string(directory.path().join("timings.csv")).unwrap();
    assert!(timings.contains("scatter,ompi_linear_nb,") && !timings.contains("scatter,default,"));
}

#[test]
fn exclusion_that_removes_no_candidate_is_reported() {
    let directory = tempfile::tempdir().unwrap();
    let arguments = "--platform $P/ethernet.xml --collective barrier --max-ranks 4 --exclude alltoall:rdb -o a.yaml";
    assert!(run_successfully(directory.path(), arguments).contains("--exclude alltoall:rdb removes nothing"));
}
