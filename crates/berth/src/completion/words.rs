//! Splits a line into words as a shell would, although it may end in the middle of one.

#[derive(Default)]
pub struct Typed {
    /// The words before the last, without their quotes.
    pub before: Vec<String>,
    /// Empty if the line ends with a space.
    pub last: String,
    pub is_in_quotes: bool,
}

impl Typed {
    #[cfg(test)]
    pub fn all(self) -> impl Iterator<Item = String> {
        self.before.into_iter().chain([self.last])
    }
}

pub fn split(line: &str) -> Typed {
    let (mut typed, mut letters) = (Typed::default(), line.chars());
    let (mut quote, mut is_in_word) = (None, false);
    while let Some(letter) = letters.next() {
        match (quote, letter) {
            (None, ' ' | '\t' | '\n') => {
                if std::mem::take(&mut is_in_word) {
                    typed.before.push(std::mem::take(&mut typed.last));
                }
                continue;
            }
            (None, '\'' | '"') => quote = Some(letter),
            (Some(open), _) if open == letter => quote = None,
            (None | Some('"'), '\\') => typed.last.extend(letters.next()),
            _ => typed.last.push(letter),
        }
        is_in_word = true;
    }
    Typed { is_in_quotes: quote.is_some(), ..typed }
}

/// `~` is left alone, for the shell to expand.
pub fn is_plain(letter: char) -> bool {
    letter.is_alphanumeric() || "-_./=:,@+%~".contains(letter)
}

pub fn escape(word: &str) -> String {
    word.chars().flat_map(|letter| (!is_plain(letter)).then_some('\\').into_iter().chain([letter])).collect()
}
