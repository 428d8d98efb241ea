use std::collections::HashSet;

use tt_kernel_ir::{Code, Core, Cores};

use super::*;

fn random_board(rng: &mut fastrand::Rng) -> Board {
    let board = *rng.choice(Board::ALL).unwrap();
    let spec = board.spec();
    let lines = rng.usize(0..=2);
    let lines = rng.choose_multiple(spec.tensix_lines(spec.harvest_unit).iter().copied(), lines);
    match spec.harvest_unit {
        Line::Row => board.with_harvested_rows(&lines).unwrap(),
        Line::Column => board.with_harvested_columns(&lines).unwrap(),
    }
}

fn random_tile(rng: &mut fastrand::Rng, chip: &Chip) -> Noc0Coord {
    Noc0Coord::new(rng.u32(..chip.noc_size().0), rng.u32(..chip.noc_size().1))
}

#[test]
fn products_have_their_cores_and_banks() {
    let facts = Board::ALL.iter().map(|&board| {
        assert_eq!(board.to_string().parse(), Ok(board));
        let chip = Chip::new(board);
        (chip.columns.len() * chip.rows.len(), chip.grid().len(), chip.dram_banks())
    });
    assert!(facts.eq([(72, 64, 12), (64, 64, 12), (120, 110, 7), (120, 110, 8), (140, 130, 8)]));
}

#[test]
fn impossible_boards_are_refused_with_the_reason() {
    let cases = [
        ("n151".parse(), "n150, n300, p100a, p150, p150-full"),
        (Board::N300.with_grid(8, 9), "it has 8x8 live cores"),
        (Board::P150.with_grid(0, 1), "a width from 1 to 12"),
        (Board::N150.with_harvested_rows(&[6]), "6 is not one of Wormhole's Tensix rows"),
        (Board::N150.with_harvested_rows(&[u32::MAX]), "is not one of"),
        (Board::N150.with_harvested_rows(&[1, 2, 3]), "at most 2"),
        (Board::N150.with_harvested_columns(&[1]), "use `with_harvested_rows`"),
        (Board::N150.with_harvested_dram_bank(Some(0)), "all 12"),
        (Board::P150.with_harvested_dram_bank(Some(8)), "from 0 to 7"),
    ];
    for (result, reason) in cases {
        let error = result.unwrap_err();
        assert_eq!(error.code(), Code::Board);
        assert!(error.to_string().contains(reason), "{error}");
    }
}

#[test]
fn harvesting_shrinks_the_grid_and_renumbers_the_rest() {
    let board = Board::P150_FULL.with_harvested_columns(&[2, 12]).unwrap().with_harvested_dram_bank(Some(0)).unwrap();
    assert_eq!(board.grid(), Cores::grid(12, 10));
    let chip = Chip::new(board);
    assert_eq!(chip.logical_to_noc0(Core::new(6, 0)), Some(Noc0Coord::new(10, 2)));
    assert_eq!(chip.logical_to_translated(Core::new(6, 0)), Some(TranslatedCoord::new(7, 2)));
    assert_eq!(chip.logical_to_translated(Core::new(7, 9)), Some(TranslatedCoord::new(10, 11)));
    assert_eq!(chip.dram_endpoint(0, NocId::Noc1), Some(Noc0Coord::new(0, 10)));
    assert_eq!(chip.dram_endpoint(7, NocId::Noc0), None);
}

#[test]
fn every_live_core_has_one_name_in_each_system() {
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..50 {
        let chip = Chip::new(random_board(&mut rng));
        let live = Cores::grid(chip.columns.len() as u32, chip.rows.len() as u32);
        for core in live.iter() {
            assert_eq!(chip.noc0_to_logical(chip.logical_to_noc0(core).unwrap()), Some(core));
            assert_eq!(chip.noc1_to_logical(chip.logical_to_noc1(core).unwrap()), Some(core));
            assert_eq!(chip.translated_to_logical(chip.logical_to_translated(core).unwrap()), Some(core));
        }
        let named = |name: &dyn Fn(Core) -> Option<Core>| Cores::grid(40, 40).iter().filter_map(name).count() as u32;
        assert_eq!(named(&|at| chip.noc0_to_logical(Noc0Coord::new(at.x, at.y))), live.len());
        assert_eq!(named(&|at| chip.noc1_to_logical(Noc1Coord::new(at.x, at.y))), live.len());
        assert_eq!(named(&|at| chip.translated_to_logical(TranslatedCoord::new(at.x, at.y))), live.len());
        assert_eq!(chip.logical_to_translated(Core::new(u32::MAX, u32::MAX)), None);
    }
}

#[test]
fn the_nocs_turn_in_opposite_orders() {
    let chip = Chip::new(Board::N150);
    let stops = |noc, from, to| -> Vec<_> {
        let torus = chip.torus(noc);
        torus.route(from, to).links().map(|link| torus.link_ends(link).1).map(|tile| (tile.x, tile.y)).collect()
    };
    let (a, b) = (Noc0Coord::new(9, 11), Noc0Coord::new(1, 1));
    assert_eq!(stops(NocId::Noc0, a, b), [(0, 11), (1, 11), (1, 0), (1, 1)]);
    assert_eq!(stops(NocId::Noc1, b, a), [(1, 0), (1, 11), (0, 11), (9, 11)]);
}

#[test]
fn routes_are_connected_and_a_round_trip_circles_each_ring() {
    let mut rng = fastrand::Rng::with_seed(2);
    for _ in 0..1000 {
        let chip = Chip::new(random_board(&mut rng));
        let torus = chip.torus(*rng.choice(&NocId::ALL).unwrap());
        let (from, to) = (random_tile(&mut rng, &chip), random_tile(&mut rng, &chip));
        let end = torus.route(from, to).links().fold(from, |at, link| {
            assert_eq!(torus.link_ends(link).0, at);
            torus.link_ends(link).1
        });
        assert_eq!(end, to);
        assert_eq!(torus.route(from, to).hops() + torus.route(to, from).hops(), torus.round_trip(from, &[to]));
    }
}

#[test]
fn a_multicast_tree_reaches_each_tile_of_its_rectangle_once() {
    let mut rng = fastrand::Rng::with_seed(3);
    for _ in 0..1000 {
        let chip = Chip::new(random_board(&mut rng));
        let torus = chip.torus(*rng.choice(&NocId::ALL).unwrap());
        let [from, a, b] = [(); 3].map(|()| random_tile(&mut rng, &chip));
        let corners = [u32::min, u32::max].map(|pick| Noc0Coord::new(pick(a.x, b.x), pick(a.y, b.y)));
        let mut reached = HashSet::from([from]);
        let mut used = HashSet::new();
        torus.multicast_tree(from, corners, |link| {
            assert!(used.insert(link) && reached.contains(&torus.link_ends(link).0));
            reached.insert(torus.link_ends(link).1);
        });
        let rectangle = Cores::new(corners[0].x..corners[1].x + 1, corners[0].y..corners[1].y + 1);
        assert!(rectangle.iter().all(|at| reached.contains(&Noc0Coord::new(at.x, at.y))));
    }
}
