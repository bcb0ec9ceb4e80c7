//! Random experiments under random edits: a warm cache gives what an empty one does, and `status` foretells the work.

use std::collections::BTreeMap;

use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use crate::project::{FILE, Project};

/// Each `«a|b»` is one choice. The part after `---` is the data file.
const TEMPLATE: &str = "
seed: «1|2»
nodes:
  runs:
    simulate: «bchs|majority_vote|bchs»
    lattice: «square|triangular»
    sweep: {L: «[4]|[4, 6]|[6, 4, 5]», q: «[0.05, 0.3]|[0.05, 0.1, 0.3]|{from: 0.05, to: 0.3, count: 6}»}
    chains: «5|10|20»
    burn_in: «0|20»
    samples: «20|30|40»
    every: «1|3»
    record: state
    seed: «0|7»
  moments: {reduce: moments, from: runs«|, where: {t: {min: 9}}|, derive: {R: M / chi}|, derive: {R: chi / M}»}
  «mean|average»: {reduce: mean, from: runs, of: «m|[m, chain]»«|, over: [L]|, by: [t]|, where: {q: 0.3}»}
  model: {from: runs, over: [q], «train: pca|train: pca, components: 3|train: vae, layers: [4], epochs: 1|train: vae, layers: [4], epochs: 2»}
  codes: {encode: model, from: runs«|, augment: auto»}
  spread: {reduce: histogram, from: codes, of: «code_1|m», bins: «4|5»}
  data: {load: table, file: a.csv«|, derive: {z: 2 * x}|, where: {x: {max: 4}}»}
  line: {fit: extrapolate, from: data, x: x, y: «y|w»}
  «# |»curve: {plot: lines, from: moments, x: q, y: «M|U», color: L«|, title: A title»}
---
x,y,w
1,«2|2.5»,1
2,3,«4|5»
3,5,9
4,«6|7»,16
«|5,8,25»
";

/// The template as fixed text and choices in turn.
fn pieces() -> Vec<Vec<&'static str>> {
    TEMPLATE.split(['«', '»']).map(|piece| piece.split('|').collect()).collect()
}

fn write(project: &Project, chosen: &[usize]) {
    let text: String = pieces().iter().zip(chosen).map(|(choices, &choice)| choices[choice]).collect();
    let (study, data) = text.split_once("---\n").expect("two parts");
    project.write(FILE, study);
    project.write("a.csv", data);
}

fn results(project: &Project) -> BTreeMap<String, Vec<u8>> {
    let named = |path: std::path::PathBuf| Some((path.file_name()?.to_str()?.to_owned(), std::fs::read(&path).ok()?));
    project.files("results/study/*").into_iter().map(|path| named(path).expect("a result")).collect()
}

#[test]
fn a_warm_cache_gives_what_an_empty_one_does_and_status_covers_the_work() {
    let pieces = pieces();
    let open: Vec<usize> = (0..pieces.len()).filter(|&at| pieces[at].len() > 1).collect();
    let studies = std::env::var("SPINODAL_STUDIES").map_or(4, |count| count.parse().unwrap());
    let mut hits = 0;
    for seed in 0..studies {
        let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
        let mut chosen: Vec<usize> = pieces.iter().map(|choices| random.random_range(..choices.len())).collect();
        let warm = Project::new("");
        for _ in 0..8 {
            write(&warm, &chosen);
            let (status, run) = (warm.json(0, "status", &[]), warm.run(&["--jobs", "2"]));
            let study = warm.read(FILE);
            for (node, counts) in run["nodes"].as_object().unwrap() {
                assert!(counts["computed"].as_u64() <= status["nodes"][node]["to_run"].as_u64(), "{node} in {study}");
            }
            hits += run["cached"].as_u64().unwrap();

            let cold = Project::new("");
            write(&cold, &chosen);
            cold.run(&["--jobs", "1"]);
            let (mine, fresh) = (results(&warm), results(&cold));
            assert!(mine.keys().eq(fresh.keys()), "{study}");
            mine.iter().for_each(|(name, bytes)| assert!(*bytes == fresh[name], "{name} differs for {study}"));

            for _ in 0..random.random_range(1..=2) {
                let at = open[random.random_range(..open.len())];
                chosen[at] = (chosen[at] + random.random_range(1..pieces[at].len())) % pieces[at].len();
            }
            match random.random_range(0..6) {
                0 => assert_eq!(warm.spinodal(&["cache", "gc", "--delete"]).status, 0),
                1 => assert_eq!(warm.spinodal(&["cache", "gc", "--delete", "--bulk"]).status, 0),
                _ => {}
            }
        }
    }
    assert!(hits > 50 * studies, "the cache was hardly used");
}
