//! Generates handshakes between cores, and holds the compile-time check of several cores to the engine.
//!
//! Each program is meant for one row of `width` cores, and repeats its handshake `rounds` times.

use std::collections::BTreeMap;
use std::sync::Arc;

use fastrand::Rng;
use tt_kernel::__private::{Placer, layout};
use tt_kernel_ir::program::Program;
use tt_kernel_parse::Witness;
use tt_runtime::{Board, Code, Core, Cores, Device, Error};

use crate::template::Template;
use crate::{Outcome, PROGRAMS_PER_THREAD, compiled, setting};

const DEFAULT_PROGRAMS: u64 = 120;
const PARAMS: &str = "noc: Noc0, rounds: u32, width: u32, ready: Semaphore, sent: Semaphore";
const BARRIERS: &str = "noc.write_barrier(); noc.atomic_barrier();";
const STATED: &str = "#[requires(width == launch.width() && launch.height() == 1 && width > 1 && width <= 4)]";

/// The first core multicasts blocks, once the others have room.
fn multicast(random: &mut Rng) -> String {
    let block = random.u32(1..=2);
    let wait_for_room = if random.bool() {
        "ready.wait_eq(«Count|row.others()|row.len()|1»); «Reset|ready.set(0);||ready.set(1);»"
    } else {
        "ready.wait_min(«Count|(round + 1) * row.others()|row.others()|round * row.others()|(round + 1) * row.len()»);"
    };
    let (ask, flag) = if random.bool() {
        (
            "«Reset|sent.set(0); noc.increment(ready, first, 1);|noc.increment(ready, first, 1);|noc.increment(ready, first, 1); sent.set(0);»",
            "1",
        )
    } else {
        ("noc.increment(ready, first, «Count|1|2|0»);", "round + 1")
    };
    format!(
        "#[reader(when = core.x == 0)]
        fn send({PARAMS}, mut pages: Producer<Bf16>) {{
            let row = noc.cover(Cores::row(0, 0..width));
            let flagged = noc.cover(Cores::row(0, «Address|0..width|1..width|0..width + 1»));
            for round in 0..rounds {{
                let mut block = pages.reserve({block});
                noc.fill(&mut block, 1.0);
                {wait_for_room}
                «Order|noc.multicast(&block, row); noc.multicast_set(sent, flagged, {flag});|noc.multicast_set(sent, flagged, {flag}); noc.multicast(&block, row);»
                noc.write_barrier();
                block.push();
            }}
            {BARRIERS}
        }}
        #[reader(when = core.x > 0)]
        fn receive({PARAMS}, mut pages: Producer<Bf16>) {{
            let first = noc.locate(Core::new(«Address|0|1», 0));
            for round in 0..rounds {{
                let block = pages.reserve({block});
                {ask}
                if «Condition|true|round == 0|round > 0» {{ sent.wait_eq({flag}); }}
                block.push();
            }}
            {BARRIERS}
        }}
        #[writer]
        fn look(rounds: u32, mut pages: Consumer<Bf16>) {{
            for _ in 0..rounds {{
                let block = pages.wait({block});
                let _value = block[0].load(0);
                block.pop();
            }}
        }}"
    )
}

/// Each other core writes a page to the first, which answers once it has looked at all of them.
fn gather(random: &mut Rng) -> String {
    let wait_for_all = if random.bool() {
        "ready.wait_eq(«Count|width - 1|width|width - 2»); «Reset|ready.set(0);|»"
    } else {
        "ready.wait_min(«Count|(round + 1) * (width - 1)|round + 1|(round + 1) * width»);"
    };
    format!(
        "#[reader]
        fn gather({PARAMS}, mut pages: Scratch<Bf16>) {{
            let me = noc.here().x;
            let first = noc.locate(Core::new(0, 0));
            for round in 0..rounds {{
                if me == 0 {{
                    {wait_for_all}
                    «Order||noc.multicast_set(sent, noc.cover(Cores::row(0, 1..width)), round + 1);»
                    for other in 1..width {{ let _value = pages[other].load(0); }}
                    noc.multicast_set(sent, noc.cover(Cores::row(0, «Address|1..width|1..width + 1|2..width»)), round + 1);
                }} else {{
                    noc.fill(&mut pages[0], 1.0);
                    noc.write(&pages[0], pages[«Address|me|1»].on(first));
                    «Flush|noc.write_barrier();|noc.flush();»
                    if «Condition|true|me == 1|round == 0» {{ noc.increment(ready, first, 1); }}
                    sent.wait_min(«Count|round + 1|round|round + 2»);
                }}
            }}
            {BARRIERS}
        }}"
    )
}

/// Each core passes a page to the next round a ring, and gets credits back.
fn ring(random: &mut Rng) -> String {
    let slots = random.u32(1..=2);
    let signal = if random.bool() {
        "«Flush|noc.write_barrier();|noc.flush();» noc.increment(sent, next, 1);"
    } else {
        "noc.set(sent, next, «Count|round + 1|1»); noc.flush();"
    };
    format!(
        "#[reader]
        fn pass({PARAMS}, mut pages: Scratch<Bf16>) {{
            let me = noc.here().x;
            let next = noc.locate(Core::new(«Address|(me + 1) % width|me + 1», 0));
            let previous = noc.locate(Core::new((me + width - 1) % width, 0));
            for round in 0..rounds {{
                noc.fill(&mut pages[3], 1.0);
                if «Condition|true|false» {{ ready.wait_min((round + 1).saturating_sub(«Depth|{slots}|{slots} + 1|0»)); }}
                noc.write(&pages[3], pages[round % {slots}].on(next));
                {signal}
                «Order||noc.increment(ready, previous, 1);»
                sent.wait_min(«Count|round + 1|round|round + 2»);
                let _value = pages[round % {slots}].load(0);
                noc.increment(ready, previous, «Count|1|2»);
            }}
            {BARRIERS}
        }}"
    )
}

fn launch(device: &Device, program: &Arc<Program>, cores: &[Core], rounds: u32, width: u32) -> Result<(), Error> {
    let placer = Placer::lowered(Arc::clone(program), cores.to_vec().into());
    let placer = placer.uniform("rounds", &layout(), &rounds).uniform("width", &layout(), &width);
    device.run(placer.finish().threads(1)).map(drop)
}

fn launch_row(device: &Device, program: &Arc<Program>, rounds: u32, width: u32) -> Result<(), Error> {
    launch(device, program, &Cores::grid(width, 1).iter().collect::<Vec<_>>(), rounds, width)
}

fn value(witness: &Witness, name: &str) -> u32 {
    witness.values.iter().find(|(known, _)| known == name).expect("it steers every handshake").1[0] as u32
}

fn judge(seed: u64, device: &Device) -> (Outcome, String) {
    let mut random = Rng::with_seed(seed);
    let is_stated = random.bool();
    let kernels = [multicast, gather, ring][random.usize(..3)](&mut random);
    let requires = if is_stated { STATED } else { "" };
    let template = Template(format!(
        "#[program(buffers(pages = 4))]\n{requires}\nmod p {{\nuse tt_kernel::prelude::*;\n{kernels}\n}}"
    ));
    let is_correct = seed.is_multiple_of(6);
    let text = if is_correct { template.correct() } else { template.mutated(&mut random).0 };
    (compare(device, &text, is_stated, is_correct), text)
}

fn compare(device: &Device, text: &str, is_stated: bool, is_correct: bool) -> Outcome {
    let (program, errors) = compiled(text);
    let Some(error) = errors.first() else {
        let mut launches = (2..=4).flat_map(|width| [1, 2, 3, 5].map(|rounds| (rounds, width)));
        let failure = launches.find_map(|(rounds, width)| launch_row(device, &program, rounds, width).err());
        return match failure {
            Some(failure) if is_correct => Err(format!("a correct program fails:\n{failure}")),
            Some(failure) if is_stated => Err(format!("it states its grids and compiles, but fails:\n{failure}")),
            Some(_) => Ok(vec!["left to the launch".into()]),
            None => Ok(vec![if is_correct { "correct" } else { "harmless" }.into()]),
        };
    };
    let diagnostic = &error.diagnostic;
    let Some(witness) = error.witness.as_ref().filter(|witness| !is_correct && !witness.cores.is_empty()) else {
        return Err(format!("it is refused without a launch that fails:\n{diagnostic}"));
    };
    let rounds = value(witness, "rounds");
    let failure = match launch(device, &program, &witness.cores, rounds, value(witness, "width")) {
        Err(failure) if failure.code() != Code::Requirement => failure,
        other => return Err(format!("its witness gives {other:?}:\n{diagnostic}")),
    };
    if let Some(width) = (2..=4).find(|width| !is_stated && launch_row(device, &program, rounds, *width).is_ok()) {
        return Err(format!("a row of {width} suits it, but it is refused:\n{diagnostic}"));
    }
    let is_same = failure.diagnostics().iter().any(|found| found.code == diagnostic.code);
    let how = if is_same { "refused, with the code of the launch" } else { "refused, with another code" };
    Ok(vec![how.into(), format!("code {}", diagnostic.code)])
}

#[test]
fn a_handshake_is_refused_only_if_it_fails() {
    let first = setting("TT_SEED", 0);
    let count = setting("TT_PROGRAMS", DEFAULT_PROGRAMS);
    let device = Device::open(Board::P150).unwrap();
    let mut tally = BTreeMap::<String, u64>::new();
    let mut disagreements = 0;
    for seeds in (first..first + count).collect::<Vec<_>>().chunks(PROGRAMS_PER_THREAD) {
        let judge_all = || {
            for seed in seeds {
                match judge(*seed, &device) {
                    (Ok(names), _) => names.into_iter().for_each(|name| *tally.entry(name).or_default() += 1),
                    (Err(problem), text) => {
                        eprintln!("TT_SEED={seed}: {problem}\nin:\n{text}\n");
                        disagreements += 1;
                    }
                }
            }
        };
        std::thread::scope(|scope| scope.spawn(judge_all).join().unwrap());
    }
    tally.iter().for_each(|(name, count)| println!("{count:7}  {name}"));
    assert_eq!(disagreements, 0);

    let codes = [Code::SemaphoreDeadlock, Code::MissingOnCore, Code::DataRace, Code::SemaphoreRace];
    let wanted = codes.map(|code| format!("code {code}")).into_iter().chain(["correct".into()]);
    for name in wanted.filter(|_| count >= DEFAULT_PROGRAMS) {
        assert!(tally.contains_key(&name), "none is `{name}`");
    }
}
