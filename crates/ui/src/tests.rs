//! Serving the files. What they do in a browser is tested in `e2e/cases/ui.py`.

use std::collections::BTreeSet;
use std::path::Path;

use super::*;

fn ask(agent: &config::Agent, line: &str, known_tag: &str) -> Option<Response<Bytes>> {
    let (method, path) = line.split_once(' ').unwrap();
    let request = Request::builder().method(method).uri(path).header(header::IF_NONE_MATCH, known_tag);
    Pages::new(agent).answer(&request.body(()).unwrap())
}

fn get(path: &str) -> Response<Bytes> {
    ask(&config::Agent::default(), &format!("GET {path}"), "").unwrap()
}

fn names_in(folder: &Path, prefix: &str) -> Vec<String> {
    let entries = std::fs::read_dir(folder).unwrap().map(Result::unwrap);
    let names = entries.flat_map(|entry| {
        let name = format!("{prefix}{}", entry.file_name().display());
        if entry.path().is_dir() { names_in(&entry.path(), &format!("{name}/")) } else { vec![name] }
    });
    names.collect()
}

#[test]
fn every_asset_is_embedded() {
    let on_disk = BTreeSet::from_iter(names_in(&Path::new(env!("CARGO_MANIFEST_DIR")).join("assets"), ""));
    assert_eq!(on_disk, files::EMBEDDED.iter().map(|(name, _)| name.to_string()).collect());
}

#[test]
fn no_script_makes_markup_or_code_out_of_text() {
    for (name, text) in files::EMBEDDED {
        for sink in ["innerHTML", "outerHTML", "insertAdjacentHTML", "document.write", "eval(", "new Function"] {
            assert!(!text.contains(sink), "{name} uses {sink}");
        }
    }
}

#[test]
fn each_path_has_its_answer() {
    let agent = config::Agent::default();
    for (line, expected) in [
        ("GET /", Some(307)),
        ("GET /ui", Some(307)),
        ("HEAD /ui/", Some(200)),
        ("GET /ui/assets/main.js", Some(200)),
        ("GET /ui/assets/../Cargo.toml", Some(404)),
        ("POST /ui/jobs", Some(405)),
        ("GET /uix", None),
        ("GET /v1/jobs", None),
    ] {
        assert_eq!(ask(&agent, line, "").map(|response| response.status().as_u16()), expected, "{line}");
    }
    assert_eq!(get("/ui?ott=1").headers()[header::LOCATION], "/ui/?ott=1");
    assert_eq!(get("/ui/jobs/a%2Fb.js@default/versions").body(), get("/ui/").body());
}

#[test]
fn a_file_that_the_browser_has_is_not_sent_again() {
    let first = get("/ui/assets/main.js");
    let tag = first.headers()[header::ETAG].to_str().unwrap();
    let again = |path: &str| ask(&config::Agent::default(), path, &format!("\"old\", W/{tag}")).unwrap();
    let same = again("GET /ui/assets/main.js");
    assert_eq!((same.status(), same.body().len()), (StatusCode::NOT_MODIFIED, 0));
    assert_eq!(again("GET /ui/").status(), StatusCode::OK);
}

#[test]
fn the_configuration_replaces_single_directives_or_turns_the_pages_off() {
    let mut agent = config::Agent::default();
    agent.ui.content_security_policy.insert("frame-ancestors".into(), vec!["'self'".into(), "a.example".into()]);
    let page = ask(&agent, "GET /ui/", "").unwrap();
    let policy = page.headers()[header::CONTENT_SECURITY_POLICY].to_str().unwrap();
    assert!(policy.contains("script-src 'self';") && policy.contains("frame-ancestors 'self' a.example;"), "{policy}");
    agent.ui.enabled = false;
    for line in ["GET /", "GET /ui/jobs", "GET /ui/assets/settings.json"] {
        assert_eq!(ask(&agent, line, "").unwrap().status(), StatusCode::NOT_FOUND, "{line}");
    }
}
