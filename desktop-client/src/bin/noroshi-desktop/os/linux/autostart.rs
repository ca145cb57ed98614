//! Starting at login, through an XDG autostart entry.

use std::path::PathBuf;

use anyhow::{Context, Result};

pub(crate) struct Autostart {
    entry: PathBuf,
    command: String,
}

impl Autostart {
    pub(crate) fn new(arguments: Vec<String>) -> Result<Self> {
        let dirs = directories::BaseDirs::new().context("there is no home folder")?;
        let words = [std::env::current_exe()?.display().to_string()].into_iter().chain(arguments);
        Ok(Self {
            entry: dirs.config_dir().join("autostart/noroshi-desktop.desktop"),
            command: words.map(|word| quote(&word)).collect::<Vec<_>>().join(" "),
        })
    }

    pub(crate) fn is_on(&self) -> bool {
        self.entry.exists()
    }

    pub(crate) fn set(&self, on: bool) -> Result<()> {
        if on {
            self.entry.parent().map(std::fs::create_dir_all).transpose()?;
            std::fs::write(
                &self.entry,
                format!("[Desktop Entry]\nType=Application\nName=Noroshi\nExec={}\n", self.command),
            )?;
        } else if self.is_on() {
            std::fs::remove_file(&self.entry)?;
        }
        Ok(())
    }
}

/// A desktop entry is unescaped twice: as a string, and then as a command line.
fn quote(word: &str) -> String {
    let escape = |c: char| match c {
        '"' | '`' | '$' => format!(r"\\{c}"),
        '\\' => r"\\\\".into(),
        '%' => "%%".into(),
        '\n' => r"\n".into(),
        _ => c.into(),
    };
    format!("\"{}\"", word.chars().map(escape).collect::<String>())
}

#[cfg(test)]
mod tests {
    #[test]
    fn any_path_stays_one_word() {
        assert_eq!(super::quote(r#"/my apps/100%/$a"\"#), r#""/my apps/100%%/\\$a\\"\\\\""#);
    }
}
