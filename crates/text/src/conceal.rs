//! Takes secrets out of a message that others will read.

use std::cmp::Reverse;
use std::collections::BTreeSet;

const MASK: &str = "***";

/// Also finds a secret that was quoted with escapes. One of a letter or two stays, or no message could be read.
pub fn conceal<'a>(message: &str, secrets: impl IntoIterator<Item = &'a str>) -> String {
    let forms = |secret: &str| {
        let quoted = format!("{secret:?}");
        [secret.to_owned(), quoted[1..quoted.len() - 1].to_owned()]
    };
    let secrets =
        secrets.into_iter().map(str::trim).filter(|secret| (MASK.len()..=message.len()).contains(&secret.len()));
    // Longest first, since one may hold another.
    let found: BTreeSet<_> = secrets.flat_map(forms).map(|form| (Reverse(form.len()), form)).collect();
    found.iter().fold(message.to_owned(), |message, (_, form)| message.replace(form, MASK))
}

#[cfg(test)]
mod tests {
    #[test]
    fn secrets_go_in_any_form() {
        for (message, secrets, expected) in [
            ("no pass-word, no pass", &["pass", "pass-word"][..], "no ***, no ***"),
            (r#"cannot open "a\"b\nc""#, &["a\"b\nc\n"], r#"cannot open "***""#),
            ("a plain message", &["a", ""], "a plain message"),
        ] {
            assert_eq!(super::conceal(message, secrets.iter().copied()), expected);
        }
    }
}
