//! Each line of the text files is `TEMPLATE ⇒ RESULT`, with ⏎ for a newline.

mod consul;

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use crate::functions::BY_NAME;
use crate::*;

const CASES: [&str; 5] = [
    include_str!("language.txt"),
    include_str!("functions.txt"),
    include_str!("data.txt"),
    include_str!("consul.txt"),
    include_str!("mistakes.txt"),
];

#[derive(Default)]
struct World {
    /// Moves the clock and the index of the variable.
    later: u64,
}

impl Source for World {
    fn env(&self, name: &str) -> Option<String> {
        (name == "A").then(|| "a".to_owned())
    }

    fn file(&self, path: &str) -> Result<Vec<u8>, String> {
        Ok(format!("in {path}").into())
    }

    fn sockaddr(&self, expression: &str) -> Result<String, String> {
        Ok(format!("by {expression}"))
    }

    fn now(&self) -> SystemTime {
        SystemTime::UNIX_EPOCH + Duration::from_secs(1_000_000_000 + self.later)
    }

    fn answer(&self, query: &Query) -> Option<Arc<Answer>> {
        let instance = |port: u16| Instance {
            id: format!("id{port}"),
            address: "10.0.0.1".to_owned(),
            port,
            tags: ["odd", "all"].into_iter().skip(usize::from(port == 2)).map(str::to_owned).collect(),
            passing: port < 3,
            ..Instance::default()
        };
        let items = [("user".into(), "me".into()), ("pass".into(), "x".into())].into();
        let app = Variable { path: "app".to_owned(), modify_index: self.later, items, ..Variable::default() };
        Some(Arc::new(match query {
            Query::Service(name) if name == "web" => Answer::Instances([3, 1, 2].map(instance).into()),
            Query::Services => Answer::Services([("web".into(), vec!["odd".into(), "all".into()])].into()),
            Query::Variable { path, .. } | Query::Variables { prefix: path, .. } => {
                Answer::Variables(app.path.starts_with(path).then_some(app).into_iter().collect())
            }
            Query::Consul(query) => Answer::Document(consul::answer(query)?),
            _ => return None,
        }))
    }
}

fn result_with(text: &str, (left, right): (&str, &str), options: Options) -> String {
    match Template::parse(text, left, right).map(|template| template.render(&World::default(), options).outcome) {
        Ok(Outcome::Done { content, .. }) => String::from_utf8_lossy(&content).into_owned(),
        Ok(Outcome::Waiting(missing)) => {
            format!("waits for {}", missing.iter().map(Query::to_string).collect::<Vec<_>>().join(", "))
        }
        Ok(Outcome::Failed(error)) | Err(error) => error.to_string(),
    }
}

fn result(text: &str) -> String {
    result_with(text, ("", ""), Options::default())
}

fn cases(file: &str) -> impl Iterator<Item = (String, &str)> {
    let split = file.lines().filter(|line| !line.starts_with('#')).map(|line| line.split_once(" ⇒ ").unwrap());
    split.map(|(text, expected)| (text.replace('⏎', "\n"), expected))
}

#[test]
fn every_case_gives_its_result() {
    let differ = |(text, expected): (String, &str)| {
        let found = result(&text).replace('\n', "⏎");
        (found != expected).then(|| format!("{text}\n  expected {expected}\n     found {found}\n"))
    };
    let failures: String = CASES.into_iter().flat_map(cases).filter_map(differ).collect();
    assert!(failures.is_empty(), "{failures}");
}

#[test]
fn options_and_delimiters_apply() {
    let plain = Options::default();
    assert_eq!(result_with("{{ a }} [[- 1 -]] .", ("[[", "]]"), plain), "{{ a }}1.");
    assert_eq!(result_with("(( (add 1 2) ))", ("((", "))"), plain), "3");

    let strict = Options { error_on_missing_key: true, ..plain };
    let found = result_with(r#"{{ (nomadVar "app").nope }}"#, ("", ""), strict);
    assert_eq!(found, r#"line 1, column 4: map has no entry for key "nope""#);

    let denying = Options { denylist: &["env".to_owned(), "sprig_*".to_owned()], ..plain };
    for (call, is_denied) in [("env `A`", true), ("sprig_list", true), ("envOrDefault `A` ``", false)] {
        assert_eq!(result_with(&format!("<{call}>"), ("<", ">"), denying).ends_with("disabled"), is_denied);
    }
}

#[test]
fn a_document_reads_as_the_structs_that_it_stands_for() {
    let at = "2001-09-09T01:46:40Z";
    let document = serde_json::json!({"N": 1_i64 << 60, "None": null, "StartedAt": at, "Meta": {"BuiltAt": at}});
    for (text, expected) in [
        ("{{ .N }} {{ eq .N 1 }}", "1152921504606846976 false"),
        ("{{ len .None }}{{ range .None }}x{{ end }}{{ index .None `a` }}{{ index .Meta `a` }}", "0"),
        ("{{ .StartedAt.Unix }} {{ .Meta.BuiltAt }}", "1000000000 2001-09-09T01:46:40Z"),
        ("{{ nomadVar `a` }}", "line 1, column 1: only a job's templates can use this function"),
    ] {
        let found = Template::parse(text, "", "").unwrap().format(&document);
        assert_eq!(found.map_or_else(|error| error.to_string(), |text| String::from_utf8(text).unwrap()), expected);
    }
}

#[test]
fn binary_content_stays_whole() {
    let template = Template::parse(r#"{{ base64Decode "/wA=" }}"#, "", "").unwrap();
    let outcome = template.render(&World::default(), Options::default()).outcome;
    assert!(matches!(outcome, Outcome::Done { content, .. } if content == [0xff, 0]));
}

#[test]
fn inputs_follow_the_data_and_not_the_clock() {
    for (text, differs) in [("{{ timestamp }}", false), ("{{ nomadVar `app` }}", true)] {
        let inputs =
            |later| match Template::parse(text, "", "").unwrap().render(&World { later }, <_>::default()).outcome {
                Outcome::Done { inputs, .. } => inputs,
                other => panic!("{other:?}"),
            };
        assert_eq!(inputs(0) != inputs(1), differs, "{text}");
    }
}

#[test]
fn deep_text_is_refused() {
    for text in ["{{ if 1 }}".repeat(9999), format!("{{{{ {}", "(".repeat(9999))] {
        assert!(result(&text).ends_with("over the limit of 64 levels of nesting"));
    }
}

#[test]
fn no_damaged_template_panics() {
    let mut random = StdRng::seed_from_u64(1);
    for (text, _) in CASES[..4].iter().copied().flat_map(cases) {
        for _ in 0..40 {
            let mut chars: Vec<_> = text.chars().collect();
            let [from, to] = [(); 2].map(|()| random.random_range(..chars.len()));
            chars[to] = if from % 8 == 0 { 'é' } else { chars[from] };
            result(&chars.into_iter().collect::<String>());
        }
    }
}

#[test]
fn no_argument_makes_a_function_panic() {
    let args = [
        "nil",
        "0",
        "-1",
        "9223372036854775807",
        "-9223372036854775808",
        "1e308",
        "``",
        "`é%`",
        "(sprig_list 1)",
        "(sprig_dict 1 2)",
    ];
    let mut random = StdRng::seed_from_u64(1);
    for name in BY_NAME.keys() {
        for round in 0..120 {
            let given: Vec<_> = (0..round % 4).map(|_| args[random.random_range(..args.len())]).collect();
            result(&format!("{{{{ {name} {} }}}}", given.join(" ")));
        }
    }
}

#[test]
fn env_files_are_read_as_nomad_reads_them() {
    for (text, expected) in [
        ("A=a b # c\n\n  # no\r\nB=\n", r#"{"A": "a b", "B": ""}"#),
        (r#"export A = "q\n\"\u00e9\ud83d\ude00 " # d"#, r#"{"A": "q\n\"é😀 "}"#),
        (r#"a.b/c='a\n' "b" c#d"#, r#"{"a.b/c": "a\\n b c"}"#),
        (r#"A={"a":"b"} $HOME\n="#, r#"{"A": "{a:b} $HOME\\n="}"#),
        ("\nA", "error on line 2: missing ="),
        ("A-B=1", "error on line 1: a key starts with [A-Za-z_] and goes on with [A-Za-z0-9/_.]"),
        ("A=it's", "error on line 1: unmatched '"),
        ("A=\"a\nb\"", "error on line 1: unmatched \""),
        (r#"A="\x""#, "error on line 1: invalid escape sequence"),
        (r#"A="\u0000""#, "error on line 1: a variable holds UTF-8 text without NUL"),
    ] {
        let found = env_file::parse(text.as_bytes()).map_or_else(|error| error.to_string(), |vars| format!("{vars:?}"));
        assert_eq!(found, expected);
    }
}
