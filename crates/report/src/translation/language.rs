//! The languages that a report can be written in.

use capsql_core::error::{Result, fail};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Language {
    English,
    SimplifiedChinese,
}

impl Language {
    /// Takes a tag, such as `zh-CN`, or a locale, such as `zh_CN.UTF-8`.
    pub fn named(name: &str) -> Result<Self> {
        let tag = name.split(['.', '@']).next().unwrap_or_default().to_lowercase().replace('_', "-");
        match tag.as_str() {
            "zh" | "zh-cn" | "zh-sg" | "zh-hans" | "zh-hans-cn" => Ok(Self::SimplifiedChinese),
            english if english == "en" || english.starts_with("en-") => Ok(Self::English),
            _ => fail!("there is no language {name}. Choose en or zh-CN"),
        }
    }

    /// As in POSIX, the first variable that is set decides.
    pub fn of_locale() -> Self {
        let mut locales = ["LC_ALL", "LC_MESSAGES", "LANG"].into_iter().filter_map(|name| std::env::var(name).ok());
        let locale = locales.find(|locale| !locale.is_empty());
        locale.and_then(|locale| Self::named(&locale).ok()).unwrap_or(Self::English)
    }

    /// Its name in HTML, which is also the name of the folder of its messages.
    pub fn tag(self) -> &'static str {
        match self {
            Self::English => "en",
            Self::SimplifiedChinese => "zh-CN",
        }
    }
}
