//! The files that an example can write about all of its launches.

use std::path::PathBuf;

use tt_ops::{Profile, Result};

/// Where to write a profile's page and its trace.
#[derive(Clone, Debug, Default, clap::Args)]
#[command(about = None, long_about = None)]
pub struct ProfileOutputs {
    /// Write an HTML page: the time by operation and by label, with bottlenecks and rooflines
    #[arg(long, value_name = "FILE")]
    profile: Option<PathBuf>,

    /// Write a timeline of all launches that opens in ui.perfetto.dev
    #[arg(long, value_name = "FILE")]
    profile_trace: Option<PathBuf>,
}

impl ProfileOutputs {
    /// Writes the files that were asked for.
    pub fn write(&self, profile: &Profile) -> Result<()> {
        if let Some(path) = &self.profile {
            profile.save_html(path)?;
            eprintln!("wrote {}", path.display());
        }
        if let Some(path) = &self.profile_trace {
            profile.save_trace(path)?;
            eprintln!("wrote {}", path.display());
        }
        Ok(())
    }
}
