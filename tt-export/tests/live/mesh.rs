//! Several chips behind one worker.

use tt_runtime::{Board, Code, Topology};

use crate::copied;
use crate::exchange::Exchange;
use crate::stand_in::{StandIn, counting};

#[test]
fn chips_share_a_worker_and_keep_their_own_tensors() {
    let worker = StandIn::new("works");
    let cluster = worker.options().open_cluster(Topology::n300()).unwrap();
    // The stand-in has one link, and a smaller grid.
    assert_eq!((cluster.routing().planes(), cluster.topology().board()), (1, Board::N300.with_grid(8, 7).unwrap()));
    let second = &cluster.devices()[1];
    let (only_there, values) = counting(second);
    assert_eq!(second.download(&copied(second, &only_there).unwrap()).unwrap(), values);

    let mut exchange = Exchange::new(&cluster);
    for _ in 0..2 {
        cluster.run(exchange.launches()).unwrap();
    }
    for (y, other) in exchange.ys.iter().zip([1.0, 0.0]) {
        assert_eq!(y.device().download(y).unwrap(), [other; 1024]);
    }
    drop((only_there, exchange));
    drop(cluster);
    let alone = ["mesh 1x2 FABRIC_1D", "upload", "launch copy on [1]", "read", "free"];
    // The first results are read back before the second launch overwrites them.
    let swap = ["launch swap on [0, 1]", "read", "read"];
    assert_eq!(worker.log()[1..], [&alone[..], &["upload", "upload"], &swap, &swap, &["closed"]].concat());
}

#[test]
fn a_faulty_launch_reaches_no_chip() {
    let worker = StandIn::new("works");
    let cluster = worker.options().open_cluster(None).unwrap();
    let mut exchange = Exchange::new(&cluster);
    exchange.ys[1] = cluster.devices()[1].alloc([32, 32]).unwrap();
    assert_eq!(cluster.run(exchange.launches()).unwrap_err().code(), Code::RemoteAddress);
    assert_eq!(worker.log()[1..], ["mesh 1x0 FABRIC_1D"]);
}

#[test]
fn a_difference_names_its_chip() {
    let worker = StandIn::new("differs");
    let cluster = worker.options().compare(true).open_cluster(Topology::n300()).unwrap();
    let error = cluster.run(Exchange::new(&cluster).launches()).unwrap_err();
    assert_eq!(error.code(), Code::DeviceDiffers);
    assert!(error.to_string().contains("element [0, 3] of `y` of chip [0, 1] is"), "{error}");
}

#[test]
fn a_worker_that_dies_closes_every_chip() {
    let worker = StandIn::new("dies");
    let cluster = worker.options().open_cluster(Topology::n300()).unwrap();
    let error = cluster.run(Exchange::new(&cluster).launches()).unwrap_err().to_string();
    assert!(error.contains("ended while it ran `swap`") && error.contains("the simulator has given up"), "{error}");
    let second = &cluster.devices()[1];
    assert!(copied(second, &counting(second).0).unwrap_err().to_string().contains("this device is still closed"));
}

#[test]
fn too_few_chips_are_named() {
    let error = StandIn::new("works").options().open_cluster(Topology::t3000()).unwrap_err();
    assert!(error.to_string().contains("the topology has 8 chips, and TT-Metalium finds 2"), "{error}");
}
