//! The leading comments of a query file.

/// Keys that any file may use, beside its parameters' names.
const KEYS: [&str; 13] = [
    "demo",
    "export",
    "tags",
    "example",
    "needs",
    "skip if column",
    "always takes args",
    "feeds",
    "kind",
    "timezone",
    "kept as",
    "nulls",
    "records",
];

#[derive(Debug, Clone, Default)]
pub struct Help {
    pub description: String,
    /// In the order of the file.
    fields: Vec<(String, String)>,
}

impl Help {
    pub fn read(sql: &str, parameters: &[&str]) -> Self {
        let mut help = Self::default();
        let mut is_in_field = false;
        for comment in leading_comments(sql) {
            let comment = comment.strip_prefix(' ').unwrap_or(comment);
            let field = comment.split_once([':', '：']).map(|(key, value)| (key.trim().to_lowercase(), value.trim()));
            let is_key =
                |key: &str| KEYS.iter().chain(parameters).any(|known| *known == key) || columns_of(key).is_some();
            match (field, help.fields.last_mut().filter(|_| is_in_field)) {
                (Some((key, value)), _) if is_key(&key) => {
                    help.fields.push((key, value.to_owned()));
                    is_in_field = true;
                }
                (_, Some((_, value))) if comment.starts_with([' ', '\t']) => *value += &format!(" {}", comment.trim()),
                _ => {
                    help.description += &format!("{comment}\n");
                    is_in_field = false;
                }
            }
        }
        help.description = help.description.trim().to_owned();
        help
    }

    /// The description's first sentence.
    pub fn summary(&self) -> String {
        let paragraph = self.description.split("\n\n").next().unwrap_or_default().replace('\n', " ");
        paragraph.split_inclusive(". ").next().unwrap_or_default().trim().to_owned()
    }

    /// What follows `key:`, for one of the known keys or a parameter.
    pub fn field(&self, key: &str) -> Option<&str> {
        self.fields.iter().rfind(|(known, _)| known == key).map(|(_, value)| value.as_str())
    }

    /// For each line `returns a, b: meaning`, the columns and their meaning.
    pub fn result_columns(&self) -> impl Iterator<Item = (&str, &str)> {
        self.fields.iter().filter_map(|(key, meaning)| Some((columns_of(key)?, meaning.as_str())))
    }

    pub fn tags(&self) -> Vec<&str> {
        self.words("tags")
    }

    /// A field that is a list.
    pub fn words(&self, key: &str) -> Vec<&str> {
        self.field(key).unwrap_or_default().split([',', '，']).flat_map(str::split_whitespace).collect()
    }
}

/// None for a sentence that only begins with the same word.
fn columns_of(key: &str) -> Option<&str> {
    key.strip_prefix("returns ").filter(|columns| columns.split(',').all(|name| !name.trim().contains(' ')))
}

/// Their lines, without the marks.
fn leading_comments(sql: &str) -> Vec<&str> {
    let (mut lines, mut rest) = (Vec::new(), sql.trim_start());
    loop {
        if let Some(comment) = rest.strip_prefix("--") {
            let (line, after) = comment.split_once('\n').unwrap_or((comment, ""));
            lines.push(line.trim_end());
            rest = after.trim_start();
        } else if let Some((block, after)) = rest.strip_prefix("/*").and_then(|comment| comment.split_once("*/")) {
            lines.extend(block.lines().map(|line| line.trim().trim_start_matches('*')));
            rest = after.trim_start();
        } else {
            return lines;
        }
    }
}
