//! Translates psql's backslash commands into dot commands.

use capsql_core::error::{Result, fail};
use capsql_core::output::Format;

pub const HELP: &str = "From psql, these work too: \\dt, \\d [NAME], \\df [NAME], \\sf NAME, \\h [NAME], \\x, \\g, \\gx,\n\
    \\timing, \\pset format, \\pset pager, \\echo, \\? and \\q.";

/// `format` is the current one, which `\x` switches.
pub fn as_dot_command(line: &str, format: Format) -> Result<String> {
    let (name, rest) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
    let words: Vec<&str> = rest.split_whitespace().collect();
    // In psql a plus asks for more detail.
    Ok(match (name.trim_end_matches('+'), &words[..]) {
        ("\\q" | "\\quit", _) => ".quit".to_owned(),
        ("\\?", _) => ".help".to_owned(),
        ("\\h" | "\\help", _) | ("\\df" | "\\sf", [_]) => format!(".help {rest}"),
        ("\\dt" | "\\dv", _) | ("\\d", []) => format!(".tables {rest}"),
        ("\\d", _) => format!(".describe {rest}"),
        ("\\df", []) => ".queries".to_owned(),
        ("\\x", []) | ("\\pset", ["expanded"]) if format != Format::Vertical => ".format vertical".to_owned(),
        ("\\x", ["on"]) | ("\\pset", ["expanded", "on"]) => ".format vertical".to_owned(),
        ("\\x", [] | ["off" | "auto"])
        | ("\\pset", ["expanded"] | ["expanded", "off" | "auto"] | ["format", "aligned"]) => ".format table".to_owned(),
        ("\\pset", ["format", wanted @ ..]) => format!(".format {}", wanted.join(" ")),
        ("\\pset", ["pager", state @ ..]) => format!(".pager {}", state.join(" ")),
        ("\\timing", _) => format!(".timer {rest}"),
        ("\\echo", _) => format!(".print {rest}"),
        ("\\x", _) => fail!("write \\x, \\x on or \\x off"),
        ("\\sf", _) => fail!("write \\sf NAME"),
        ("\\pset", _) => fail!("\\pset sets only format, expanded and pager"),
        ("\\g" | "\\gx" | "\\G", _) => fail!("write {name} at the end of a statement, in place of its semicolon"),
        ("\\copy" | "\\o" | "\\w", _) => fail!("there is no command {name}. `.save FILE` writes the last result"),
        ("\\i" | "\\ir", _) => fail!("there is no command {name}. `capsql -f FILE` runs a script"),
        ("\\c" | "\\connect" | "\\l" | "\\dn", _) => {
            fail!(
                "there is no command {name}, because there is only one database and one schema. \\dt lists its tables"
            )
        }
        _ => fail!("there is no command {name}. \\? lists them"),
    })
}
