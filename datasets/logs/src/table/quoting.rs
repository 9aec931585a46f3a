//! The three ways in which delimited tables treat a quote, and a check of whether a row keeps to one.

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Quoting {
    /// A quote within a quoted cell is doubled, as in RFC 4180.
    Doubled,
    /// It has a backslash in front, as Spark writes it.
    Backslash,
    /// A quote is a character like any other, as in Hive's output.
    Never,
}

impl Quoting {
    pub fn configure(self, builder: &mut csv::ReaderBuilder) {
        builder.quoting(self != Self::Never).escape((self == Self::Backslash).then_some(b'\\'));
    }

    /// Returns whether each cell that opens a quote also ends by closing it. The `csv` crate reads any row
    /// somehow, and cannot say.
    pub fn is_kept_by(self, row: &[u8], delimiter: u8) -> bool {
        if self == Self::Never {
            return true;
        }
        let mut bytes = row.iter().copied().peekable();
        while bytes.peek().is_some() {
            if bytes.next_if_eq(&b'"').is_some() {
                loop {
                    match bytes.next() {
                        None => return false,
                        Some(b'\\') if self == Self::Backslash => drop(bytes.next()),
                        Some(b'"') if bytes.next_if_eq(&b'"').is_none() => break,
                        Some(_) => {}
                    }
                }
                while bytes.next_if_eq(&b' ').is_some() {}
                if bytes.peek().is_some_and(|&byte| byte != delimiter) {
                    return false;
                }
            }
            bytes.find(|&byte| byte == delimiter);
        }
        true
    }
}
