//! Files past the limits are refused. Without its limit, each of these would take all the time or memory there is.

use itertools::Itertools;

use crate::project::{Project, says};

fn simulation(keys: &str) -> String {
    format!("nodes: {{runs: {{simulate: bchs, {keys}}}}}")
}

fn repeated(count: usize, item: impl Fn(usize) -> String) -> String {
    (0..count).map(item).join(", ")
}

#[test]
fn each_limit_has_its_refusal() {
    let range = "{from: 1, to: 1e6, step: 1}";
    let laughs = repeated(9, |i| format!("a{}: &a{} [{}]", i + 1, i + 1, repeated(10, |_| format!("*a{i}"))));
    let (word, many) = ("x".repeat(1 << 20), |item: &str| repeated(20_000, |_| item.to_owned()));
    let axes =
        |count, last| format!("variants: {{{}, {last}}}", repeated(count, |i| format!("v{i}: {{a: {{}}, b: {{}}}}")));
    let derive = |expression: &str| simulation(&format!("L: 4, q: 0.1, derive: {{{expression}}}"));
    let cases = [
        (format!("params: {{a0: &a0 x, {laughs}}}"), "500,000 values"),
        (format!("params: {{a: &a {word}, b: [{}]}}", many("*a")), "8 MB of text"),
        (format!("title: {}", "[".repeat(100_000)), "nest 32 deep"),
        (format!("# {}", word.repeat(4)), "4 MB in all"),
        (format!("nodes: {{{}}}", repeated(50_000, |i| format!("n{i}: {{}}"))), "over 10000 keys"),
        (format!("params: {{a: [{}]}}\nnodes: {{b: {{c: [{}]}}}}", many("1"), many("$a")), "limit of 64 MB"),
        (format!("params: {{a: {word}}}\ntitle: x{}", "${a}".repeat(20_000)), "limit of 64 MB"),
        (simulation(&format!("start: {word}, {}", axes(12, ""))), "limit of 64 MB"),
        (simulation(&axes(30, "")), "over 10000 variants"),
        (simulation(&axes(30, "last: {}")), "`last` has no variants"),
        (simulation(&axes(9000, "")), "over 32 axes"),
        (simulation("L: 1e9, q: 0.1"), "limit of 268435456 sites"),
        (simulation("L: 9e15, lattice: cubic, q: 0.1"), "limit of 268435456 sites"),
        (simulation("L: 4, sweep: {q: {from: 0, to: 1, count: 1e12}}"), "over 1000000 values"),
        (simulation("L: 4, sweep: {q: {from: 0, to: 1, step: 0}}"), "the step is zero"),
        (simulation(&format!("sweep: {{L: {range}, seed: {range}, samples: {range}}}")), "the limit is 1000000"),
        (simulation(&format!("sweep: {{seed: [{}]}}", many(range))), "the limit is 1000000"),
        (simulation(&format!("sweep: {{seed: {{from: 1, to: 1000, step: 1}}}}, {}", axes(10, ""))), "limit is 1000000"),
        (derive(&format!("a: {}m", "(".repeat(10_000))), "at most 500 terms"),
        (derive(&format!("a: {word}")), "at most 20000 characters"),
        (derive(&format!("a0: m, {}", repeated(60, |i| format!("a{}: a{i} * a{i}", i + 1)))), "at most 500 terms"),
        (format!("nodes: {{a: {{reduce: table, from: {word}}}}}"), "there is no node"),
        (simulation(&repeated(9000, |i| format!("k{i}: 1"))), "at least 200 mistakes"),
        ("nodes: {a: {load: table, file: /dev/zero}}".to_owned(), "a pipe or a device"),
        ("nodes: {a: {use: /dev/zero}}".to_owned(), "4 MB in all"),
    ];
    for (text, phrase) in cases {
        let refusal = Project::new(&text).refusal(&[]);
        assert!(refusal.len() < 100_000, "the refusal with `{phrase}` has {} bytes", refusal.len());
        says(&refusal, &[phrase]);
    }
}

#[test]
fn files_that_use_each_other_cannot_multiply_without_end() {
    let project = Project::new("nodes: {a: {use: 0.yaml}}");
    for level in 0..40 {
        let node = |name| format!("{name}: {{use: {}.yaml, node: a, params: {{p: '${{p}}{name}'}}}}", level + 1);
        project.write(&format!("{level}.yaml"), format!("params: {{p: x}}\nnodes: {{{}, {}}}", node("a"), node("b")));
    }
    project.write("40.yaml", format!("params: {{p: x}}\n{}", simulation("L: 4, q: 0.1").replace("runs", "a")));
    says(&project.refusal(&[]), &["over 100 files"]);
}
