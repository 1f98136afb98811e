//! Flags, exit codes and `config validate`.

use std::fs;

use crate::support::{assert_has, run};

#[test]
fn exit_codes_are_nomads() {
    for (args, code, said) in [
        (&["version"][..], 0, "Berth v"),
        (&["-v"], 0, "Berth v"),
        (&["agent", "-help"], 0, " -data-dir FOLDER"),
        (&["agnet"], 1, "did you mean `berth agent`?"),
        (&["agent", "-confg=x"], 1, "did you mean -config?"),
        (&["agent", "-dev=false"], 1, "neither a server nor a client"),
        (&["agent", "-dev", "-log-level", "loud"], 1, "-log-level=loud"),
        (&["agent", "-help"], 0, " -acl-enabled[=BOOL]"),
        (&["help", "job", "run"], 0, "Examples:\n  berth job run web.nomad.hcl"),
        (&["job"], 1, "Usage: berth job COMMAND"),
        (&["volume", "status"], 1, "`berth volume` is not supported"),
        (&["config", "validate", "no-such.hcl"], 1, "cannot read no-such.hcl"),
        (&["config", "validate", "examples/agent"], 0, "Configuration is valid!"),
    ] {
        let (found, output) = run(args);
        assert_eq!(found, Some(code), "{args:?}: {output}");
        assert_has(&output, &[said]);
    }
}

#[test]
fn validate_shows_the_mistakes_of_every_file_in_any_encoding() {
    let folder = tempfile::tempdir().unwrap();
    let utf16: Vec<_> =
        "\u{feff}# é\r\nclient { node_clas = \"a\" }".encode_utf16().flat_map(u16::to_le_bytes).collect();
    fs::write(folder.path().join("a.hcl"), utf16).unwrap();
    fs::write(folder.path().join("b.json"), "{\"ports\": {\"http\": \"web\"}}").unwrap();
    fs::write(folder.path().join("notes.txt"), "not read").unwrap();
    let (code, output) = run(&["config", "validate", folder.path().to_str().unwrap()]);
    assert_eq!((code, output.matches("error:").count()), (Some(1), 2), "{output}");
    assert_has(&output, &["a.hcl:2:10", "client { node_clas = \"a\" }", "did you mean \"node_class\"?", "b.json:1:20"]);
}
