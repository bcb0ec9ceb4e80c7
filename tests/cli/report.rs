//! `report.html`, and users' text in all that a run writes.

use std::process::Command;

use serde_json::Value;

use crate::project::{Project, says};

const REPORT: &str = "results/study/report.html";
const TITLE: &str = "</title><script>document.title = 'harmed'</script>";

/// Has every section, and awkward text wherever a user can put some.
fn study() -> Project {
    let project = Project::new(&format!(
        r#"
title: "{TITLE}"
nodes:
  runs:
    simulate: ising
    L: 4
    chains: 5
    samples: 20
    burn_in: 10
    record: state
    sweep: {{T: [1.5, 2, 3, 4]}}
    variants: {{'<b>"way\': {{../x: {{every: 1}}, =1+1: {{every: 2}}, '<img src=x>"]&amp;': {{every: 3}}}}}}
  moments: {{reduce: moments, from: runs, expect: {{M: [{{min: 0}}, {{min: 2}}]}}}}
  curve: {{plot: lines, from: moments, x: T, y: M, title: "{TITLE}"}}
  network: {{train: classifier, from: runs, label: T, threshold: 2.5, layers: [4], epochs: 5, sweep: {{seed: [1, 2]}}}}
  data: {{load: table, file: "$(touch x) <i>.csv"}}
  apart: {{fit: crossing, from: data, x: x, y: y, size: L}}
"#
    ));
    project.write("$(touch x) <i>.csv", "L,x,y\n4,1,1\n4,2,2\n4,3,3\n4,4,4\n8,1,11\n8,2,12\n8,3,13\n8,4,14\n");
    project
}

#[test]
fn the_report_has_every_section_in_order_and_users_text_stays_text() {
    let project = study();
    let run = project.call("run", &[]);
    assert_eq!(run.status, 3, "{}", run.stderr);
    assert!(run.stdout.ends_with(&format!("{REPORT}\n")), "{}", run.stdout);

    let page = project.read(REPORT);
    let sections = page.split("<section id=\"").skip(1).map(|rest| rest.split('"').next().unwrap()).collect::<Vec<_>>();
    assert_eq!(sections, ["claims", "figures", "results", "variants", "learning", "graph", "warnings", "provenance"]);
    says(&page, &["1 of 2 claims holds", "1 claim missed", "&lt;script&gt;", "simulate: ising, version", "6 curves"]);
    for markup in ["<script", "<img src=x", "<i>", "<b>\"way", "http:", "https:"] {
        assert!(!page.contains(markup), "the page has {markup}");
    }
    for link in page.split("href=\"").skip(1).map(|rest| rest.split('"').next().unwrap()) {
        match link.strip_prefix('#') {
            Some(place) => says(&page, &[&format!("id=\"{place}\"")]),
            None => assert!(project.path("results/study").join(link).is_file(), "no file {link}"),
        }
    }

    let names = |folder| std::fs::read_dir(project.path(folder)).unwrap().count();
    assert_eq!((names("."), names("results")), (4, 1), "only the two files, the cache and one results folder");
    says(&project.read("results/study/moments.csv"), &["\n'=1+1,"]);
    says(&project.call("graph", &[]).stdout, &[r#"<b>\"way\\ × T: 12 tasks"]"#, r#""runs" -> "moments""#]);
    says(&project.call("graph", &["--format", "mermaid"]).stdout, &["#60;b#62;#34;way#92; × T", "n0 --> n1"]);
}

#[test]
fn the_report_grows_with_the_nodes_and_not_with_the_tasks() {
    let project = Project::new(
        "
params: {count: 100}
nodes:
  runs: {simulate: bchs, L: 3, chains: 1, burn_in: 0, samples: 2, every: 1, sweep: {q: {from: 0, to: 1, count: $count}}}
  moments: {reduce: moments, from: runs}",
    );
    let sizes = ["count=100", "count=400"].map(|count| {
        project.run(&["--set", count]);
        project.read(REPORT).len()
    });
    assert!(sizes[1] < sizes[0] + 2000, "{sizes:?}");
}

#[test]
fn a_table_for_the_eye_says_how_many_columns_it_leaves_out() {
    let project = Project::new("nodes: {data: {load: table, file: a.csv}, own: {reduce: table, from: data}}");
    let line = |start: &str| (0..450).map(|column| format!("{start}{column}")).collect::<Vec<_>>().join(",");
    project.write("a.csv", format!("{}\n{}\n", line("c"), line("")));
    for text in [project.call("run", &[]).stdout, project.read(REPORT)] {
        says(&text, &["c99", "350 more columns"]);
        assert!(!text.contains(" c100") && !text.contains(">c100"));
    }
    says(&project.call("show", &["own"]).stdout, &["c399", "50 more columns"]);
    project.call("show", &["own", "--format", "table", "--output", "all.txt"]);
    says(&project.read("all.txt"), &["c449"]);
}

/// Opens the report alone in a frame of each width, and measures it there.
const PROBE: &str = r#"<!DOCTYPE html>
<iframe src="report.html" width="1280"></iframe><iframe src="report.html#node-runs" width="360"></iframe>
<script>onload = () => {
  const facts = [...document.querySelectorAll("iframe")].map(({contentDocument: page}) => ({
    title: page.title === page.querySelector("h1").textContent && page.title.includes("document.title"),
    scripts: page.scripts.length,
    images: [...page.images].filter(image => image.naturalWidth > 100 && image.src.startsWith("data:")).length,
    broken: [...page.images].filter(image => !image.naturalWidth).length,
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
    open: page.querySelectorAll("details[open]").length,
  }));
  document.body.textContent = "facts:" + JSON.stringify(facts) + ":facts";
}</script>"#;

#[test]
#[ignore = "needs Chromium and Graphviz"]
fn a_browser_shows_the_report_alone_at_any_width_and_graphviz_reads_the_graph() {
    let project = study();
    project.json(3, "run", &[]);
    project.write("alone/report.html", project.read(REPORT));
    project.write("alone/probe.html", PROBE);
    let mut browser = Command::new("chromium");
    // As root, which CI is, Chromium starts only without its sandbox.
    browser.args(["--headless", "--no-sandbox", "--allow-file-access-from-files", "--dump-dom"]);
    browser.args(["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]);
    browser.arg(format!("--user-data-dir={}", project.path("browser").display())).arg(project.path("alone/probe.html"));
    let output = browser.output().expect("Chromium is installed");
    let dom = String::from_utf8_lossy(&output.stdout);
    let facts = dom.split_once("facts:").and_then(|(_, rest)| rest.split_once(":facts")).expect(&dom).0;
    let facts: [Value; 2] = serde_json::from_str(facts).expect(facts);
    for (open, facts) in facts.iter().enumerate() {
        assert!(facts["title"] == true && facts["images"].as_u64() >= Some(5) && facts["open"] == open, "{facts}");
        assert!(facts["scripts"] == 0 && facts["broken"] == 0 && facts["overflow"] == 0, "{facts}");
    }

    project.write("graph.dot", project.call("graph", &[]).stdout);
    let drawn =
        Command::new("dot").arg("-Tsvg").arg(project.path("graph.dot")).output().expect("Graphviz is installed");
    says(&String::from_utf8_lossy(&drawn.stdout), &["&lt;b&gt;&quot;way\\ × T: 12 tasks"]);
}
