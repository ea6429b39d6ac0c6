//! Keeps passwords out of what is printed and recorded.

use capsql_core::error::Error;
use capsql_sources::without_secrets;

use super::plan::{Kind, Plan};

/// The plan does not say which environment variables a client reads, so secrets are guessed from these words in the
/// name.
const SECRET_WORDS: [&str; 6] = ["PASS", "SECRET", "TOKEN", "_KEY", "_PWD", "CREDENTIAL"];
/// A shorter value is probably an on/off setting and not a secret.
const SHORTEST_GUESSED: usize = 4;
const KEPT_CHARACTERS_AT_EACH_END: usize = 300;

pub struct Secrets(Vec<String>);

impl Secrets {
    pub fn of(plan: &Plan) -> Self {
        let is_named = |name: &str| {
            plan.engines
                .iter()
                .any(|engine| matches!(&engine.kind, Kind::Postgres(server) if server.password_env == name))
        };
        let mut values = Vec::new();
        for (name, value) in std::env::vars_os() {
            let (name, value) = (name.to_string_lossy(), value.to_string_lossy().trim().to_owned());
            let looks_secret = SECRET_WORDS.iter().any(|word| name.to_uppercase().contains(*word));
            if (is_named(&name) && !value.is_empty()) || (looks_secret && value.len() >= SHORTEST_GUESSED) {
                values.push(value);
            }
        }
        // The longest go first, because one secret may contain another.
        values.sort_by_key(|value| std::cmp::Reverse(value.len()));
        Self(values)
    }

    /// An engine's message without secrets, on one line, and without its middle if it is long.
    pub fn message_of(&self, error: &Error) -> String {
        let hidden = self.0.iter().fold(error.to_string(), |text, secret| text.replace(secret.as_str(), "***"));
        let mut characters: Vec<char> =
            without_secrets(&hidden.split_whitespace().collect::<Vec<_>>().join(" ")).chars().collect();
        if characters.len() > 2 * KEPT_CHARACTERS_AT_EACH_END {
            let middle = KEPT_CHARACTERS_AT_EACH_END..characters.len() - KEPT_CHARACTERS_AT_EACH_END;
            characters.splice(middle, " ... ".chars());
        }
        characters.into_iter().collect()
    }
}
