//! Names that may hold only ASCII letters, digits and some marks.

/// Whether it has nothing but ASCII letters, digits and the characters of `marks`. An empty text is plain.
pub fn is_plain(text: &str, marks: &str) -> bool {
    text.chars().all(|c| is_allowed(c, marks))
}

/// Whether it is plain, and has 1 to `max_bytes` bytes.
pub fn is_name(text: &str, marks: &str, max_bytes: usize) -> bool {
    (1..=max_bytes).contains(&text.len()) && is_plain(text, marks)
}

/// With an underscore for each character that is not plain.
pub fn make_plain(text: &str, marks: &str) -> String {
    text.replace(|c| !is_allowed(c, marks), "_")
}

/// As Nomad spells a label or a key in the name of an environment variable.
pub fn variable_name(text: &str) -> String {
    make_plain(text, ".")
}

fn is_allowed(c: char, marks: &str) -> bool {
    c.is_ascii_alphanumeric() || marks.contains(c)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_neither_empty_nor_long_nor_foreign() {
        assert!(is_name("Web-1", "-", 5));
        for wrong in ["", "Web-12", "Web_1", "wéb", "a\n", "٣"] {
            assert!(!is_name(wrong, "-", 5), "{wrong:?}");
        }
    }

    #[test]
    fn a_variable_keeps_dots_and_has_one_underscore_for_any_other_mark() {
        assert_eq!(variable_name("a.b-c_é d"), "a.b_c___d");
    }
}
