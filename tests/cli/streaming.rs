//! Inputs that are too large to hold.

use std::fs;

use crate::project::{Project, says};
use crate::running::Running;

/// With 1,000 samples the configurations take 262 MB, and stay on disk. Every model sees the first 10 of each chain.
const MODELS: &str = "
params: {samples: 1000, first: {t: {max: 10}}, epochs: 2}
nodes:
  runs: {simulate: bchs, lattice: square, L: 64, sweep: {q: [0.1, 0.3]}, chains: 8, burn_in: 10, samples: $samples, every: 1, record: [state]}
  classifier: {train: classifier, from: runs, where: $first, label: q, layers: [8], epochs: $epochs, batch: 4}
  blocks: {train: classifier, from: runs, where: $first, label: q, layers: [8], epochs: 2, batch: 4, block: 3}
  vae: {train: vae, from: runs, where: $first, condition: q, layers: [8], epochs: 2, batch: 16}
  pca: {train: pca, from: runs, where: $first, over: q}
  dbn: {train: dbn, from: runs, where: $first, over: q, layers: [32], epochs: 1, hidden_bias: 0}
  gru: {train: gru, from: runs, where: $first, label: q, layers: [4], dense: [4], epochs: 2, batch: 4}
  codes: {encode: vae, from: runs, where: $first, over: q, augment: flip}
  windows: {encode: gru, from: runs, where: $first, over: q, window: 9}
";

/// The models' files, which are named by their digests.
fn weights(project: &Project) -> Vec<String> {
    let files = project.files("cache/data/*/*").into_iter().filter(|path| path.extension().is_none());
    files.filter_map(|path| Some(path.file_name()?.to_str()?.to_owned())).collect()
}

#[test]
fn rows_from_disk_give_the_bytes_of_rows_in_memory_and_fit_a_small_budget() {
    let (held, streamed) = (Project::new(&MODELS.replace("samples: 1000", "samples: 10")), Project::new(MODELS));
    held.run(&["--jobs", "1"]);
    streamed.run(&["runs"]);
    streamed.run(&["--memory", "150M", "--jobs", "3"]);
    assert!(weights(&held).len() == 6 && weights(&held) == weights(&streamed));
    for node in ["classifier", "blocks", "vae", "pca", "pca.spectrum", "dbn", "gru", "codes", "windows"] {
        assert_eq!(held.rows(node), streamed.rows(node), "{node}");
    }
    assert_ne!(held.rows("classifier.curve"), held.rows("blocks.curve"));

    let longer = ["classifier", "--set", "epochs=100"];
    assert_eq!(Running::start(&streamed, &longer).until("classifier [] is at", 130).stop("INT").status, 130);
    says(&streamed.call("run", &[&longer[..], &["-v"]].concat()).stderr, &["resumes"]);
    held.run(&longer);
    assert!(weights(&held).len() == 7 && weights(&held) == weights(&streamed));

    // `show` reads the table batch by batch: its ends for the eye, and all of it for a file.
    let ends = streamed.call("show", &["runs"]).stdout;
    says(&ends, &["[4096 values]", "16000 rows"]);
    let line = |number: usize| ends.lines().nth(number).unwrap().split_whitespace().take(3).collect::<Vec<_>>();
    assert_eq!(
        [1, 200, 202, 401].map(line),
        [["0.1", "0", "1"], ["0.1", "0", "200"], ["0.3", "7", "801"], ["0.3", "7", "1000"]]
    );
    for format in ["csv", "json"] {
        let head = format!("$0 show study.yaml runs --format {format} | head -n 3");
        let [held, streamed] = [&held, &streamed].map(|project| project.shell(&head));
        assert!(held.stdout.len() > 40_000 && held.stdout == streamed.stdout && streamed.stderr.is_empty());
    }

    // The damage is in a row that no model is given.
    let large = |path: &std::path::PathBuf| path.metadata().unwrap().len() > 1 << 26;
    let path = streamed.files("cache/data/*/*.parquet").into_iter().find(large).unwrap();
    let mut bytes = fs::read(&path).unwrap();
    bytes[5_000_000] ^= 1;
    fs::write(&path, bytes).unwrap();
    let other = ["classifier", "--set", "epochs=3"];
    says(&streamed.call("run", &other).stderr, &["damaged, and is computed again"]);
    held.run(&other);
    assert_eq!(weights(&held), weights(&streamed));
}
