//! Tensors on a mesh, and the collectives, against sums and copies made on the host.

use std::sync::atomic::{AtomicU64, Ordering};

use ndarray::{ArrayD, Axis, Slice};
use tt_ops::DataFormat::{Bf16, Bfp8, F32};
use tt_ops::{ChipCoord, Code, Collective, Distribution, Mesh, MeshAxis, MeshTensor, Storage, Tensor, Topology};
use tt_ops::{Cores, Placement, Sharding};

/// Each kind of group, with the axis that confines it.
fn groups() -> Vec<(Mesh, Collective, Option<MeshAxis>)> {
    let along =
        |topology, axis, change: fn(Collective) -> Collective| (topology, change(Collective::along(axis)), Some(axis));
    let all = |topology| (topology, Collective::all(), None);
    let groups = [
        all(Topology::line(1)),
        all(Topology::p300()),
        all(Topology::t3000()),
        all(Topology::ring(3).with_slots(1, 2)),
        all(Topology::p150x4()),
        all(Topology::n300().with_links(9)),
        along(Topology::t3000(), MeshAxis::X, |group| group.links(1)),
        along(Topology::t3000(), MeshAxis::Y, Collective::ring),
        along(Topology::torus(4, 2), MeshAxis::Y, Collective::ring),
        along(Topology::ring(5), MeshAxis::X, Collective::line),
        along(Topology::t3000_ring(), MeshAxis::X, |group| group.ring().links(2)),
    ];
    let open = |(topology, group, axis)| {
        // Every other launch is shuffled.
        let count = AtomicU64::new(0);
        let mesh = Mesh::with_runner(topology, move |cluster, _, launches| {
            let seed = count.fetch_add(1, Ordering::Relaxed);
            cluster.run(launches.into_iter().map(|launch| if seed % 2 == 1 { launch.shuffle(seed) } else { launch }))
        });
        let mesh = mesh.unwrap();
        mesh.cluster().devices().iter().for_each(|device| device.set_poison_padding(true));
        (mesh, group, axis)
    };
    groups.into_iter().map(open).collect()
}

/// Small whole numbers, whose sums are exact in every format.
fn random(mesh: &Mesh, shape: &[usize], storage: Storage) -> (MeshTensor, Vec<ArrayD<f32>>) {
    let mut random = fastrand::Rng::with_seed(7);
    let arrays: Vec<_> =
        mesh.contexts().iter().map(|_| ArrayD::from_shape_simple_fn(shape, || f32::from(random.u8(..16)))).collect();
    let parts =
        mesh.contexts().iter().zip(&arrays).map(|(context, array)| Tensor::from_ndarray(context, array, storage));
    (MeshTensor::from_parts(mesh, parts.collect::<Result<_, _>>().unwrap()).unwrap(), arrays)
}

/// The numbers of the chips in the group of chip number `chip`.
fn members(mesh: &Mesh, axis: Option<MeshAxis>, chip: usize) -> Vec<usize> {
    let columns = mesh.size()[1] as usize;
    let is_member = |other: &usize| match axis {
        None => true,
        Some(MeshAxis::X) => other / columns == chip / columns,
        Some(MeshAxis::Y) => other % columns == chip % columns,
    };
    (0..mesh.contexts().len()).filter(is_member).collect()
}

/// Compares each chip's result with `expected` of its group's arrays and its own rank.
fn check(
    result: &MeshTensor,
    along: Option<MeshAxis>,
    arrays: &[ArrayD<f32>],
    expected: impl Fn(&[&ArrayD<f32>], usize) -> ArrayD<f32>,
) {
    for (chip, part) in result.parts().iter().enumerate() {
        let members = members(result.mesh(), along, chip);
        let group: Vec<_> = members.iter().map(|member| &arrays[*member]).collect();
        let rank = members.iter().position(|member| *member == chip).unwrap();
        assert!(
            part.to_ndarray::<f32>().unwrap() == expected(&group, rank),
            "chip {chip} of {result:?} along {along:?}"
        );
    }
}

fn sum(group: &[&ArrayD<f32>]) -> ArrayD<f32> {
    group[1..].iter().fold(group[0].clone(), |sum, array| sum + *array)
}

#[test]
fn all_gather_concatenates() {
    let (bf16, rows) = (Storage::new(Bf16), Storage::new(Bf16).row_major());
    let cases = [
        (&[2, 40, 64][..], 2, bf16),
        (&[3, 1, 200], 0, F32.into()),
        (&[64, 330], 0, Bfp8.into()),
        (&[5, 7], 1, rows),
        (&[9], 0, bf16),
    ];
    for (mesh, group, along) in groups() {
        for (shape, axis, storage) in cases {
            let (x, arrays) = random(&mesh, shape, storage);
            let gathered = x.all_gather(axis as isize, group).unwrap();
            assert_eq!(gathered.parts()[0].storage(), storage);
            check(&gathered, along, &arrays, |group, _| {
                ndarray::concatenate(Axis(axis), &group.iter().map(|array| array.view()).collect::<Vec<_>>()).unwrap()
            });
        }
    }
}

#[test]
fn reduce_scatter_leaves_each_chip_its_part_of_the_sum() {
    for (mesh, group, along) in groups() {
        let chips = members(&mesh, along, 0).len();
        for (mut shape, axis, format) in [(vec![2, 40, 64], 2, Bf16), (vec![1, 33, 330], 0, F32), (vec![3, 5], 0, Bf16)]
        {
            let length = shape[axis];
            shape[axis] *= chips;
            let (x, arrays) = random(&mesh, &shape, format.into());
            check(&x.reduce_scatter(axis as isize, group).unwrap(), along, &arrays, |group, rank| {
                sum(group).slice_axis(Axis(axis), Slice::from(rank * length..(rank + 1) * length)).to_owned()
            });
        }
    }
}

#[test]
fn all_reduce_and_broadcast_reach_every_chip() {
    for (mesh, group, along) in groups() {
        let (bf16, columns) = (Storage::new(Bf16), mesh.size()[1] as usize);
        let cases = [
            ([1, 1], F32.into()),
            ([70, 1700], bf16),
            ([33, 100], Bfp8.into()),
            ([9, 40], bf16.row_major().placed(Placement::L1)),
            ([64, 40], bf16.placed(Sharding::height(Cores::grid(2, 1)))),
        ];
        for (case, (shape, storage)) in cases.into_iter().enumerate() {
            let (x, arrays) = random(&mesh, &shape, storage);
            let total = x.all_reduce(group).unwrap();
            assert_eq!(total.parts()[0].storage(), x.parts()[0].storage());
            check(&total, along, &arrays, |group, _| sum(group));
            // From the first chip to the last.
            let root = case * (arrays.len() - 1) / (cases.len() - 1);
            let rank = members(&mesh, along, root).iter().position(|member| *member == root).unwrap();
            let copy = x.broadcast(ChipCoord::new((root / columns) as u32, (root % columns) as u32), group).unwrap();
            check(&copy, along, &arrays, |group, _| group[rank].clone());
        }
    }
}

#[test]
fn f32_sums_keep_all_their_bits() {
    let mesh = Mesh::open(Topology::line(3)).unwrap();
    let x = MeshTensor::from_slice(&mesh, &[1_048_577.0, 0.5, 0.25], [3], F32, Distribution::Shard(0)).unwrap();
    assert_eq!(
        x.all_reduce(Collective::all()).unwrap().to_vec::<f32>(Distribution::Shard(0)).unwrap(),
        [1_048_577.0 + 0.75; 3]
    );
}

#[test]
fn rings_and_more_links_are_faster() {
    let mesh = Mesh::open(Topology::t3000_ring()).unwrap();
    let (x, _) = random(&mesh, &[512, 512], Bf16.into());
    let time = |group| x.all_reduce(group).map(|_| mesh.take_profile().time().as_secs_f64()).unwrap();
    let all = Collective::all();
    let [line, ring, both_links] = [all.line().links(1), all.links(1), all].map(time);
    assert!(ring < 0.8 * line && both_links < 0.8 * ring, "{line}, {ring}, {both_links}");
}

#[test]
fn distributions_cut_and_gather_back() {
    let mesh = Mesh::open(Topology::t3000()).unwrap();
    let values: Vec<_> = (0..8 * 16).map(|value| value as f32).collect();
    // The shape and the first element of the part on chip [1, 2].
    for (distribution, shape, first) in [
        (Distribution::Replicate, [8, 16], 0.0),
        (Distribution::Shard(-1), [8, 2], 12.0),
        (Distribution::ShardAlong(MeshAxis::Y, 1), [8, 8], 8.0),
        (Distribution::ShardAlong(MeshAxis::X, 0), [2, 16], 64.0),
        (Distribution::Shard2d(0, 1), [4, 4], 72.0),
    ] {
        let x = MeshTensor::from_slice(&mesh, &values, [8, 16], Bf16, distribution).unwrap();
        assert_eq!((x.parts()[6].shape(), x.parts()[6].to_vec::<f32>().unwrap()[0]), (&shape[..], first));
        let same = MeshTensor::zip([&x, &x.map(|part| part * 2.0).unwrap()], |[once, twice]| twice - once).unwrap();
        assert_eq!(same.to_vec::<f32>(distribution).unwrap(), values);
    }
}

#[test]
fn what_the_mesh_cannot_do_is_refused() {
    let mesh = Mesh::open(Topology::t3000().with_reserved_planes(1)).unwrap();
    let spread = |mesh, shape: [usize; 2], how| MeshTensor::from_slice(mesh, &[1.0; 12], shape, Bf16, how);
    let (x, all) = (spread(&mesh, [2, 6], Distribution::Replicate).unwrap(), Collective::all());
    let other = Mesh::open(Topology::t3000()).unwrap();
    let elsewhere = spread(&other, [2, 6], Distribution::Replicate).unwrap();
    for (outcome, code, phrase) in [
        (x.all_gather(0, all.links(2)), Code::NoRoute, "at most 1 link"),
        (x.all_gather(0, all.links(0)), Code::NoRoute, "0 links"),
        (x.all_gather(2, all), Code::Shape, "axis 2"),
        (x.all_reduce(all.ring()), Code::NoRoute, "do not form a ring"),
        (x.reduce_scatter(1, all), Code::Shape, "does not divide among 8 chips"),
        (x.broadcast(ChipCoord::new(2, 0), all), Code::NoRoute, "no chip [2, 0]"),
        (spread(&mesh, [2, 5], Distribution::Replicate), Code::Shape, "12 values"),
        (spread(&mesh, [2, 6], Distribution::Shard2d(0, 1)), Code::Shape, "pad it to 8"),
        (spread(&mesh, [12, 1], Distribution::Shard(0)), Code::Shape, "pad it to 16"),
        (MeshTensor::from_parts(&mesh, elsewhere.parts().to_vec()), Code::ForeignTensor, "each chip"),
        (MeshTensor::zip([&x, &elsewhere], |[a, b]| a + b), Code::ForeignTensor, "different meshes"),
    ] {
        let error = outcome.unwrap_err();
        assert!(error.code() == code && error.to_string().contains(phrase), "{error}");
    }
}

#[test]
fn copies_keep_every_bit() {
    let mesh = Mesh::open(Topology::n300()).unwrap();
    let bits = |tensor: &Tensor| tensor.to_ndarray::<f32>().unwrap().mapv(f32::to_bits);
    let special = [f32::NAN, -0.0, f32::from_bits(1 << 16), 1024.0, 0.125, -3.0];
    for (values, storage) in
        [(special, Storage::new(Bf16).row_major()), ([1.0, 2.0, 3.0, 512.0, 0.5, 4.0], Bfp8.into())]
    {
        let x = MeshTensor::from_slice(&mesh, &values, [2, 3], storage, Distribution::Shard(0)).unwrap();
        let parts: Vec<_> = x.parts().iter().map(bits).collect();
        let joined = ndarray::concatenate(Axis(1), &[parts[0].view(), parts[1].view()]).unwrap();
        assert_eq!(bits(&x.all_gather(1, Collective::all()).unwrap().parts()[1]), joined);
        assert_eq!(bits(&x.broadcast(ChipCoord::new(0, 0), Collective::all()).unwrap().parts()[1]), parts[0]);
    }
}

#[test]
fn what_collectives_write_has_one_address_on_all_chips() {
    let mesh = Mesh::open(Topology::ring(3)).unwrap();
    let _only_on_one_chip = Tensor::zeros(&mesh.contexts()[1], [640, 64], Bf16).unwrap();
    let (x, arrays) = random(&mesh, &[96, 32], Bf16.into());
    let all = Collective::all();
    let total = x.all_reduce(all).unwrap();
    check(&total, None, &arrays, |group, _| sum(group));
    for result in [total, x.all_gather(0, all).unwrap(), x.broadcast(ChipCoord::new(0, 1), all).unwrap()] {
        let addresses: Vec<_> = result.parts().iter().map(|part| part.tiles().unwrap().address()).collect();
        assert_eq!(addresses, [addresses[0]; 3]);
    }
}
